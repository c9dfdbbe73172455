"""Alerts to Slack, ntfy, email and whatever else Apprise reaches. See docs/alerts.md."""
