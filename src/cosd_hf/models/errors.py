"""Errors that the user can mend. Each message gives the place, the value and the remedy."""


class StanceError(ValueError):
    """Something is wrong with an input, a setting or a file."""


class CheckpointError(StanceError):
    """A saved model is incomplete, damaged or of the wrong kind."""
