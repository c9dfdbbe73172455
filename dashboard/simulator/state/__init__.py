"""The simulator's model of the API: sessions, threads, calls and what changes them."""
