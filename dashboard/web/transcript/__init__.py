"""One session's page: its transcript, timeline and inspector."""
