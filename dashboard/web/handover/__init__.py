"""Notes on sessions, and freezes."""
