"""The figures of the overview and the inspector. See docs/overview.md and docs/session-page.md."""
