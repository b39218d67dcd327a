"""Stance detection for Hugging Face. Importing this registers the Auto classes and the `stance-detection` task."""

from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from .loading import StancePipeline, register
from .models.configuration_cosd import CoSDConfig
from .models.errors import CheckpointError, StanceError
from .models.modeling_cosd import CoSDForStanceDetection

__version__ = version("cosd-hf")
F_AVG_PATH = str(Path(__file__).parent / "metrics" / "f_avg.py")  # For `evaluate.load`.

# Imported on first use, so that someone who only predicts does not wait for them.
_LAZY = {
    "train": ".training.cosd.run",
}

__all__ = [
    "F_AVG_PATH",
    "CheckpointError",
    "CoSDConfig",
    "CoSDForStanceDetection",
    "StanceError",
    "StancePipeline",
    "load_f_avg",
]


def load_f_avg(**kwargs: Any) -> Any:
    """F_avg as an `evaluate` module. It needs no network; `kwargs` are `evaluate.Metric`'s."""
    from .metrics.f_avg import FAvg

    return FAvg(**kwargs)


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)


register()
