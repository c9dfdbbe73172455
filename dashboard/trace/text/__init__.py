"""Plain text: its encodings in files, its differences, its line ends, and its pieces while a model writes it."""
