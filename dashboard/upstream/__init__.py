"""The client of the Managed Agents API. It knows nothing of Django or of the database."""
