"""A model over HTTP: a page for people and an endpoint for programs, which share one queue."""
