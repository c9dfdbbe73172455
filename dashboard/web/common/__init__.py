"""What every page shares: middleware, navigation, the status bar and error pages."""
