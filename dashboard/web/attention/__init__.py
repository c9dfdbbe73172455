"""Needs attention: its section of the inbox and of a session's page, its controls and its thresholds."""
