"""Keeps open pages current: each pulls what it lacks from the database, prompted by hints on the bus."""
