"""Decides calls by the rules and the deadline, and helps to write rules."""
