"""The JSON API under /api/v1: a module per resource. See docs/api.md."""
