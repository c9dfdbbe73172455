"""What any long-running process needs: its environment, logs, message bus, retries and task supervision."""
