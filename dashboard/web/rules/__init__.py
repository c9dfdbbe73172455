"""The rules, the deadline, and the review of suspended rules."""
