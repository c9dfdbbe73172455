"""The figures of the overview and the inspector. docs/overview.md says how each is counted."""
