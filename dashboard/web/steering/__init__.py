"""Starting a session, and sending it messages, interrupts and budgets."""
