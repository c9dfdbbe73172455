"""Mirrors the workspace into the database and delivers decisions, whether or not a browser is open."""
