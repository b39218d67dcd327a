"""The model card that every run writes."""

import re
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData
from jinja2 import Template

from ..models.checkpoints import MODEL_NAME_PLACEHOLDER
from ..models.configuration_stance import TASK

_LIBRARIES = ("cosd-hf", "torch", "transformers", "accelerate", "gensim")
_TARGETS_SHOWN = 50


def write_card(config: Any, summary: Any) -> str:
    """`summary` is a run's `Summary`."""
    results = {summary.scored_on: summary.scores[summary.saved]}
    metadata = ModelCardData(
        library_name="transformers",
        pipeline_tag="text-classification",  # The Hub accepts only its own task names here.
        base_model=config.base_encoder,
        tags=[TASK, config.model_type, "custom_code"],
        model_name=f"{config.model_type}-stance",
        eval_results=_eval_results(results),
    )
    template = Template(files(__package__).joinpath("card_template.md").read_text("utf-8"), trim_blocks=True)
    return template.render(
        metadata=metadata.to_yaml(),
        config=config,
        summary=summary,
        settings={**summary.settings, "encoder": config.base_encoder or "a local folder"},
        targets=list(summary.label_counts.items())[:_TARGETS_SHOWN],
        name=MODEL_NAME_PLACEHOLDER,
        example_target=ascii(config.targets[-1] if config.model_type == "dan" else config.targets[0]),
        versions={library: version(library) for library in _LIBRARIES},
        text=_as_text,
        points=lambda score: f"{100 * score:.1f}",
    )


_METRICS = {"micro_f_avg": "F_avg (micro)", "macro_f_avg": "F_avg (macro)"}


def with_test_results(text: str, tests: dict[str, dict[str, Any]]) -> str:
    """The card with the metric's dict for each named test set, in its metadata and at the top of its table."""
    card: Any = ModelCard(text)
    card.data.eval_results = _eval_results(tests) + [e for e in card.data.eval_results if e.dataset_name not in tests]
    lines = [line for line in card.text.split("\n") if not line.startswith(tuple(f"| {name} |" for name in tests))]
    top = lines.index("| Data | System | Micro | Macro |") + 2
    lines[top:top] = [
        f"| {name} | **this model** | {100 * scores['micro_f_avg']:.1f} | {100 * scores['macro_f_avg']:.1f} |"
        for name, scores in tests.items()
    ]
    card.text = "\n".join(lines)
    return card.content


def _eval_results(results: dict[str, dict[str, Any]]) -> list[EvalResult]:
    return [_result(name, metric, scores) for name, scores in results.items() for metric in _METRICS]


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
