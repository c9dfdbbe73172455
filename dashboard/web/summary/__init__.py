"""The summary above a session's transcript."""
