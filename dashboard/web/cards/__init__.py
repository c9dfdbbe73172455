"""The card that shows one waiting call, and the forms that answer it."""
