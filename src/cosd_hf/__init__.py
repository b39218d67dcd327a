"""Stance detection for Hugging Face. Importing this registers the Auto classes and the `stance-detection` task."""

from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .loading import load, register
from .models.configuration_cosd import CoSDConfig
from .models.configuration_dan import DANConfig
from .models.errors import CheckpointError, StanceError
from .models.labels import LabelSet
from .models.modeling_cosd import CoSDForStanceDetection
from .models.modeling_dan import DANForDomainAdaptation
from .models.pipeline_stance import StancePipeline
from .models.predictor import Predictor

if TYPE_CHECKING:
    from .export.onnx_export import export_onnx
    from .labeling.predict import predict
    from .reports.agreement import agree
    from .reports.evaluation import evaluate
    from .reports.explanation import explain
    from .reports.sampling import draw_sample
    from .reports.shares import shares
    from .serving.server import serve
    from .training.cosd.run import train
    from .training.dan.run import adapt
    from .training.distillation import distill

__version__ = version("cosd-hf")
F_AVG_PATH = str(Path(__file__).parent / "metrics" / "f_avg.py")  # For `evaluate.load`.

# Imported on first use, so that someone who only predicts does not wait for them.
_LAZY = {
    "train": ".training.cosd.run",
    "adapt": ".training.dan.run",
    "distill": ".training.distillation",
    "predict": ".labeling.predict",
    "agree": ".reports.agreement",
    "evaluate": ".reports.evaluation",
    "explain": ".reports.explanation",
    "draw_sample": ".reports.sampling",
    "serve": ".serving.server",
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
    "LabelSet",
    "Predictor",
    "StanceError",
    "StancePipeline",
    "adapt",
    "agree",
    "distill",
    "draw_sample",
    "evaluate",
    "explain",
    "export_onnx",
    "load",
    "load_evaluator",
    "load_f_avg",
    "predict",
    "serve",
    "shares",
    "train",
]


def load_f_avg(**kwargs: Any) -> Any:
    """F_avg as an `evaluate` module. It needs no network; `kwargs` are `evaluate.Metric`'s.

    ```python
    cosd_hf.load_f_avg().compute(predictions=["favor", "none"], references=["favor", "against"])
    ```
    """
    from .metrics.f_avg import FAvg

    return FAvg(**kwargs)


def load_evaluator() -> Any:
    """`evaluate`'s text classification evaluator, for a stance pipeline.

    ```python
    cosd_hf.load_evaluator().compute(detect, rows, second_input_column="target", label_column="stance")
    ```
    """
    from .metrics.evaluator import StanceEvaluator

    return StanceEvaluator()


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})


register()
