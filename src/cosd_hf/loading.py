"""Registration with transformers, and loading either a saved stance model or a bare NLI checkpoint."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer
from transformers.pipelines import PIPELINE_REGISTRY

from .models import pipeline_stance
from .models.configuration_cosd import CoSDConfig
from .models.configuration_stance import DEFAULT_ENCODER, TASK, ZERO_SHOT_HYPOTHESES, StanceConfig
from .models.encoders import hub_options, is_nli, load_encoder, read_config
from .models.errors import CheckpointError, StanceError
from .models.modeling_cosd import CoSDForStanceDetection
from .models.modeling_dan import DANForDomainAdaptation
from .models.modeling_stance import StanceModel
from .onnx_runner import ONNX_FILE, OnnxRunner

MODELS: list[Any] = [CoSDForStanceDetection, DANForDomainAdaptation]
_ZERO_SHOT: dict[str, Any] = {"recipe": "zero-shot", "hypotheses": ZERO_SHOT_HYPOTHESES}


class StanceLoader:
    """What `pipeline()` loads with. `AutoModel` would drop an NLI checkpoint's head."""

    @staticmethod
    def from_pretrained(name: str | Path, config: Any = None, **kwargs: Any) -> Any:
        if kwargs.get("dtype", "auto") == "auto":
            kwargs["dtype"] = torch.float32  # Half-precision weights are slow on a CPU; a GPU autocasts instead.
        config = config or read_config(name, hub_options(kwargs))
        if isinstance(config, StanceConfig):
            model = AutoModel.from_pretrained(name, config=config, **kwargs)
            if (Path(name) / ONNX_FILE).exists():
                model.onnx_runner = OnnxRunner(Path(name) / ONNX_FILE, model)
            return model
        _require_nli(name, config)
        return CoSDForStanceDetection.wrap(*load_encoder(name, config=config, **kwargs), **_ZERO_SHOT)


def _require_nli(name: str | Path, config: Any) -> None:
    if not is_nli(config):
        raise CheckpointError(
            f"{name} is neither a stance model nor an NLI checkpoint, which would have an 'entailment' label. "
            f"Train on it first: cosd train FILE --encoder {name} --output DIR."
        )


class StancePipeline(pipeline_stance.StancePipeline):
    """Also takes an NLI classifier that is already loaded, zero-shot settings, and a folder from `cosd export`."""

    def __init__(self, model: Any, tokenizer: Any = None, **kwargs: Any) -> None:
        if isinstance(tokenizer, str):
            tokenizer = AutoTokenizer.from_pretrained(tokenizer)
        if not hasattr(model, "score_parts"):
            _require_nli(model.name_or_path, model.config)
            if not type(model).__name__.endswith("ForSequenceClassification") or tokenizer is None:
                raise StanceError("Pass a loaded NLI model as AutoModelForSequenceClassification, with tokenizer=...")
            model = CoSDForStanceDetection.wrap(deepcopy(model), tokenizer, "nli", **_ZERO_SHOT)
        if wording := {name: kwargs.pop(name) for name in kwargs.keys() & {"hypotheses", "none_threshold"}}:
            if getattr(model.config, "recipe", None) != "zero-shot":
                raise StanceError("A trained model keeps the hypotheses that it was trained with.")
            CoSDConfig(**(_ZERO_SHOT | wording))  # Checks them.
            model.config.update(wording)
        self._runner = vars(model).pop("onnx_runner", None)  # Taken off, so that the model can be copied and saved.
        if self._runner is not None:
            kwargs["device"] = "cpu"
        super().__init__(model, tokenizer, **kwargs)

    def _forward(self, batch: dict[str, torch.Tensor]) -> Any:
        return super()._forward(batch) if self._runner is None else self._runner(batch)


def load_pipeline(model: Any = None, **kwargs: Any) -> Any:
    """A pipeline for a name, a folder, a model or a pipeline; zero-shot for `None`."""
    if hasattr(model, "classify"):
        return model
    if not isinstance(model, StanceModel):
        model = StanceLoader.from_pretrained(model or DEFAULT_ENCODER, dtype=kwargs.get("dtype", "auto"))
    return StancePipeline(model, task=TASK, **kwargs)


def load_trained(name: str | Path) -> Any:
    config = read_config(name, {})
    if not isinstance(config, StanceConfig):
        raise CheckpointError(f"{name} is not a model saved by cosd_hf. Name the --output of a training run.")
    return AutoModel.from_pretrained(name, config=config)


def only_target(model: Any) -> str | None:
    """Of whatever `load_pipeline` takes, without loading any weights."""
    if isinstance(model, str | Path):
        return getattr(read_config(model, {}), "only_target", None)
    return None if model is None else getattr(model, "model", model).config.only_target


def register() -> None:
    for model in MODELS:
        AutoConfig.register(model.config_class.model_type, model.config_class, exist_ok=True)
        for auto in (AutoModel, AutoModelForSequenceClassification):
            auto.register(model.config_class, model, exist_ok=True)
    default = {"model": (DEFAULT_ENCODER, "main")}
    PIPELINE_REGISTRY.register_pipeline(TASK, StancePipeline, StanceLoader, default, "text")
