"""Splits a shell script into its commands, and matches each against a rule's glob."""
