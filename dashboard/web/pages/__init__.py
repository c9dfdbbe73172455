"""A module per page, each with its Django views and the live view that updates it."""
