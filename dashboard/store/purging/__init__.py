"""Erases credentials from all that is stored. `docs/secrets.md` describes it."""
