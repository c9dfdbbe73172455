"""What is derived behind ingest, and deriving everything again."""
