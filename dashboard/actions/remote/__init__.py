"""Actions that call the API while their caller waits, and the connection that they share."""
