"""Work that one process does for all, under `accelerate launch`."""

from collections.abc import Callable
from typing import Any

from accelerate import PartialState
from accelerate.utils import gather_object

from .models.errors import StanceError


def on_main_process(compute: Callable[[], Any]) -> Any:
    """Every process gets the result, or the error."""
    outcome: Any = None
    if PartialState().is_main_process:
        try:
            outcome = compute()
        except (StanceError, OSError) as error:
            outcome = error
    outcome = gather_object([outcome])[0]
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
