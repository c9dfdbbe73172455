"""The list of sessions, with search, import and export."""
