"""Stance detection for Hugging Face. Importing this registers the Auto classes and the `stance-detection` task."""

from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from .loading import StancePipeline, register
from .models.configuration_cosd import CoSDConfig
from .models.configuration_dan import DANConfig
from .models.errors import CheckpointError, StanceError
from .models.modeling_cosd import CoSDForStanceDetection
from .models.modeling_dan import DANForDomainAdaptation

__version__ = version("cosd-hf")
F_AVG_PATH = str(Path(__file__).parent / "metrics" / "f_avg.py")  # For `evaluate.load`.

# Imported on first use, so that someone who only predicts does not wait for them.
_LAZY = {
    "train": ".training.cosd.run",
    "adapt": ".training.dan.run",
    "distill": ".training.distillation",
    "predict": ".labeling.predict",
    "evaluate": ".reports.evaluation",
    "explain": ".reports.explanation",
    "draw_sample": ".reports.sampling",
    "shares": ".reports.shares",
    "export_onnx": ".export.onnx_export",
}

__all__ = [
    "F_AVG_PATH",
    "CheckpointError",
    "CoSDConfig",
    "CoSDForStanceDetection",
    "DANConfig",
    "DANForDomainAdaptation",
    "StanceError",
    "StancePipeline",
    "load_evaluator",
    "load_f_avg",
]


def load_f_avg(**kwargs: Any) -> Any:
    """F_avg as an `evaluate` module. It needs no network; `kwargs` are `evaluate.Metric`'s."""
    from .metrics.f_avg import FAvg

    return FAvg(**kwargs)


def load_evaluator() -> Any:
    """`evaluate`'s text classification evaluator, for a stance pipeline."""
    from .metrics.evaluator import StanceEvaluator

    return StanceEvaluator()


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)


register()
