"""Erases credentials from all that is stored. `docs/purging.md` describes it."""
