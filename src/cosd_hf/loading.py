"""Registration with transformers, and loading a general model, a saved one or a bare NLI checkpoint."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification
from transformers.pipelines import PIPELINE_REGISTRY

from .general import FOLDERS, load_general
from .models.configuration_cosd import CoSDConfig
from .models.configuration_stance import TASK, StanceConfig
from .models.errors import CheckpointError
from .models.modeling_cosd import CoSDForStanceDetection, require_nli
from .models.modeling_dan import DANForDomainAdaptation
from .models.modeling_stance import StanceModel
from .models.pipeline_stance import StancePipeline
from .models.predictor import Predictor
from .models.pretrained import hub_options, load_encoder, read_config
from .onnx_runner import ONNX_FILE, OnnxRunner

ModelSource = str | Path | StanceModel | StancePipeline | None  # `None` is the default general model.
Device = str | int | torch.device | None


def locate(name: str | Path | None) -> str | Path:
    """A folder, or else a name on the Hub. A model of the user's own comes before a general one of its name."""
    if name is None:
        return FOLDERS["default"]
    if name in FOLDERS and not (Path(name) / "config.json").exists():
        return FOLDERS[str(name)]
    return Path(name).expanduser() if str(name).startswith("~") else name


class StanceLoader:
    """What `pipeline()` loads with. `AutoModel` would drop an NLI checkpoint's head."""

    @staticmethod
    def from_pretrained(name: str | Path | None, config: Any = None, **kwargs: Any) -> StanceModel:
        name = locate(name)
        if kwargs.get("dtype", "auto") == "auto":
            kwargs["dtype"] = torch.float32  # Half-precision weights are slow on a CPU; a GPU autocasts instead.
        config = config or read_config(name, hub_options(kwargs))
        if hasattr(config, "base_revision"):
            return load_general(Path(name), **kwargs)
        if not isinstance(config, StanceConfig):
            require_nli(name, config)
            return CoSDForStanceDetection.zero_shot(load_encoder(name, config=config, **kwargs))
        model = AutoModel.from_pretrained(name, config=config, **kwargs)
        if (Path(name) / ONNX_FILE).exists() and find_spec("onnxruntime"):  # Without it, torch gives the same scores.
            model.backend = OnnxRunner(Path(name), model)
        return model


def load(
    model: str | Path | None = None, *, device: Device = None, dtype: Any = "auto", exact: bool = False
) -> StancePipeline:
    """The pipeline of a general model (`"default"` or `"fast"`), a folder, a Hub name or an NLI checkpoint.

    ```python
    detect = cosd_hf.load("fast")
    print(detect("Turbines ruin the coast.", target="wind power"))
    ```
    """
    loaded = StanceLoader.from_pretrained(model, dtype=dtype)
    return StancePipeline(loaded, task=TASK, device=device, dtype=dtype, exact=exact)


def load_pipeline(model: ModelSource = None, device: Device = None, exact: bool = False) -> StancePipeline:
    if isinstance(model, StancePipeline):
        return load_pipeline(model.model, model.device, exact) if exact and not model.predictor.exact else model
    if isinstance(model, StanceModel):
        return StancePipeline(model, task=TASK, device=device, exact=exact)
    return load(model, device=device, exact=exact)


def load_predictor(model: ModelSource = None, device: Device = None, exact: bool = False) -> Predictor:
    return load_pipeline(model, device, exact).predictor


def load_trained(name: str | Path) -> StanceModel:
    name = locate(name)
    config = read_config(name, {})
    if not isinstance(config, StanceConfig):
        raise CheckpointError(f"{name} is not a model saved by cosd_hf. Name the --output of a training run.")
    return load_general(Path(name)).float() if hasattr(config, "base_revision") else AutoModel.from_pretrained(name)


def config_of(model: ModelSource) -> StanceConfig:
    """Its targets and labels, without loading any weights."""
    if isinstance(model, StanceModel | StancePipeline):
        return (model.model if isinstance(model, StancePipeline) else model).config
    config = read_config(locate(model), {})
    return config if isinstance(config, StanceConfig) else CoSDConfig()


def only_target(model: ModelSource) -> str | None:
    return config_of(model).only_target


def register() -> None:
    for model in (CoSDForStanceDetection, DANForDomainAdaptation):
        AutoConfig.register(model.config_class.model_type, model.config_class, exist_ok=True)
        for auto in (AutoModel, AutoModelForSequenceClassification):
            auto.register(model.config_class, model, exist_ok=True)
    default = {"model": (str(FOLDERS["default"]), "main")}
    PIPELINE_REGISTRY.register_pipeline(TASK, StancePipeline, StanceLoader, default, "text")
