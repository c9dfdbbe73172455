"""Help with writing rules: drafts, offers, suggestions, backtests and rule files. None of it decides a call."""
