"""Export, import and retention of whole sessions."""
