"""How far the followers have read, and which of them follows which session."""
