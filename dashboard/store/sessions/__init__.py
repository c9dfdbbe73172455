"""Queries for the list of sessions, a transcript and a timeline."""
