"""The inbox, and deciding several calls at once."""
