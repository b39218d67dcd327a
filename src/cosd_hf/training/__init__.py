"""The training loop, and what each model trains with it."""
