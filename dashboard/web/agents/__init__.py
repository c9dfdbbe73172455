"""The workspace's agents, and the forms that create them."""
