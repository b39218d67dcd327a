"""Work that one process does for all, under `accelerate launch`."""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import gather_object, parse_flag_from_env

from .models.errors import StanceError

# The others wait while the main process fits topics or writes a large file. NCCL's own limit is ten minutes.
PATIENCE = timedelta(days=1)


def join_processes() -> PartialState:
    """Processes launched on a machine without a GPU would otherwise each work alone, on the same output."""
    several_cpus = int(os.environ.get("WORLD_SIZE", 1)) > 1 and not torch.accelerator.is_available()
    return PartialState(cpu=several_cpus or parse_flag_from_env("ACCELERATE_USE_CPU"), timeout=PATIENCE)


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
