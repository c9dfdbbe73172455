"""Decisions that need no person: rules, and the deadline."""
