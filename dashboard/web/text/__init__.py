"""Turns agent text into safe HTML: Markdown, code, diffs and tool inputs."""
