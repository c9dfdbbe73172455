"""The database: raw events, the state derived from them, and the queries over both."""
