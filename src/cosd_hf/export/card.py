"""The model card that every run writes."""

import re
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from huggingface_hub import EvalResult, ModelCardData
from jinja2 import Template

from ..models.checkpoints import MODEL_NAME_PLACEHOLDER
from ..models.configuration_stance import TASK

_LIBRARIES = ("cosd-hf", "torch", "transformers", "accelerate", "gensim")
_TARGETS_SHOWN = 50


def write_card(config: Any, summary: Any, tests: dict[str, dict[str, Any]] | None = None) -> str:
    """`summary` is a run's `Summary`; `tests` holds the metric's dict for each named test set."""
    results = dict(tests or {})
    if summary.saved in summary.scores:
        results[summary.scored_on] = summary.scores[summary.saved]
    metadata = ModelCardData(
        library_name="transformers",
        pipeline_tag="text-classification",  # The Hub accepts only its own task names here.
        base_model=config.base_encoder,
        tags=[TASK, config.model_type, "custom_code"],
        model_name=f"{config.model_type}-stance",
        eval_results=[_result(name, metric, scores) for name, scores in results.items() for metric in _METRICS] or None,
    )
    template = Template(files(__package__).joinpath("card_template.md").read_text("utf-8"), trim_blocks=True)
    return template.render(
        metadata=metadata.to_yaml(),
        config=config,
        summary=summary,
        tests=tests or {},
        settings={**summary.settings, "encoder": config.base_encoder or "a local folder"},
        targets=list(summary.label_counts.items())[:_TARGETS_SHOWN],
        name=MODEL_NAME_PLACEHOLDER,
        example_target=ascii(config.targets[-1] if config.model_type == "dan" else config.targets[0]),
        versions={library: version(library) for library in _LIBRARIES},
        text=_as_text,
        points=lambda score: f"{100 * score:.1f}",
    )


_METRICS = {"micro_f_avg": "F_avg (micro)", "macro_f_avg": "F_avg (macro)"}


def _result(dataset: str, metric: str, scores: dict[str, Any]) -> EvalResult:
    return EvalResult(
        task_type="text-classification",
        task_name="Stance detection",
        dataset_type=re.sub(r"[^a-z0-9]+", "-", dataset.lower()),
        dataset_name=dataset,
        metric_type=metric,
        metric_name=_METRICS[metric],
        metric_value=round(100 * scores[metric], 1),
    )


def _as_text(value: Any) -> str:
    """A user's words cannot become Markdown, HTML or a link."""
    return re.sub(r"[\\`*_\[\]<>|&#!~$@]|:(?=/)|(?<=www)\.", lambda m: f"&#{ord(m[0])};", " ".join(str(value).split()))
