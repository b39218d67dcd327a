"""Training CoSD."""
