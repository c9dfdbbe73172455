"""The overview of cost, failures and time to decision."""
