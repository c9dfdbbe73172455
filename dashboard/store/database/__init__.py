"""Transactions, threads and the health of the database."""
