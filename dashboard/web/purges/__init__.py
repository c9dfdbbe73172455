"""Confirming a purge, and following it."""
