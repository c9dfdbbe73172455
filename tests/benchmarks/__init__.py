"""Benchmarks of the real product, run with `python -m tests.benchmarks.<name>`. See docs/performance.md."""
