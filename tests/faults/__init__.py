"""The fault run: see docs/faults.md."""
