"""Tool calls that wait for an answer: their state, their delivery and who decided."""
