"""The table of tool calls across sessions."""
