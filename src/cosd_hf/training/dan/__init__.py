"""Training DAN."""
