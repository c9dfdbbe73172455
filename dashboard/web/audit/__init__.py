"""The audit's list, entries and downloads."""
