"""Where admins manage the groups that ask rules can name."""
