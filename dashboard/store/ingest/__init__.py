"""Stores events and session objects, and derives state from them."""
