"""Scripted sessions, for the demo, the tests and the benchmarks."""
