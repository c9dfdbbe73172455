"""Signing in, accounts, roles and alerts."""
