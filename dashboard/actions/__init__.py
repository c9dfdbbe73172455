"""Every change that a person, a token or a rule can make. Each is committed with its audit entry."""
