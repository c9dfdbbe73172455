"""What a session did, derived from its events when it is asked for. Every query is bounded and has an index."""
