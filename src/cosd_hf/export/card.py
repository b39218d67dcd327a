"""The model card that every run writes."""

import re
from collections.abc import Iterable
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData
from jinja2 import Template

from ..metrics.main_scores import TITLES, main_scores, shown_score
from ..models.configuration_stance import TASK, StanceConfig
from ..models.labels import target_key
from ..models.uploads import MODEL_NAME_PLACEHOLDER, UNSTATED_LICENCE
from .language import main_language

_LIBRARIES = ("cosd-hf", "torch", "transformers", "accelerate")
_TARGETS_SHOWN = 50


def write_card(config: StanceConfig, summary: Any, texts: Iterable[str] = ()) -> str:
    """`summary` is a run's `Summary`. Of its training `texts`, the card tells only the language."""
    results = {summary.scored_on: summary.scores[summary.saved]}
    metadata = ModelCardData(
        license=UNSTATED_LICENCE,
        language=main_language(texts),
        library_name="transformers",
        pipeline_tag="text-classification",  # The Hub accepts only its own task names here.
        base_model=config.base_encoder,
        tags=[TASK, config.model_type, "custom_code"],
        model_name=f"{config.model_type}-stance",
        eval_results=_eval_results(results),
    )
    named = set(map(target_key, config.targets))  # The others may be whole posts.
    shown = dict([each for each in summary.label_counts.items() if target_key(each[0]) in named][:_TARGETS_SHOWN])
    example = config.targets[-1] if config.targets else "wind power"
    template = Template(files(__package__).joinpath("card_template.md").read_text("utf-8"), trim_blocks=True)
    return template.render(
        metadata=metadata.to_yaml(),
        config=config,
        summary=summary,
        settings={**summary.settings, "start": None, "encoder": config.base_encoder or "a local folder"},
        targets=shown,
        others=[
            sum(column) for column in zip(*(n for t, n in summary.label_counts.items() if t not in shown), strict=True)
        ],
        name=MODEL_NAME_PLACEHOLDER,
        example_text=ascii(f"I am all for {example}."),
        example_target=ascii(example),
        versions={library: version(library) for library in _LIBRARIES},
        text=_as_text,
        titles=[TITLES[metric] for metric in main_scores(summary.scores[summary.saved])],
        cells=lambda scores: " | ".join(map(shown_score, main_scores(scores).items())),
    )


def with_test_results(text: str, tests: dict[str, dict[str, Any]]) -> str:
    """The card with the metric's dict for each named test set, in its metadata and at the top of its table."""
    card: Any = ModelCard(text)
    card.data.eval_results = _eval_results(tests) + [e for e in card.data.eval_results if e.dataset_name not in tests]
    lines = [line for line in card.text.split("\n") if not line.startswith(tuple(f"| {name} |" for name in tests))]
    top = next(index for index, line in enumerate(lines) if line.startswith("| Data | System |")) + 2
    lines[top:top] = [
        f"| {name} | **this model** | {' | '.join(map(shown_score, main_scores(scores).items()))} |"
        for name, scores in tests.items()
    ]
    card.text = "\n".join(lines)
    return card.content


def _eval_results(results: dict[str, dict[str, Any]]) -> list[EvalResult]:
    return [_result(name, metric, scores) for name, scores in results.items() for metric in main_scores(scores)]


def _result(dataset: str, metric: str, scores: dict[str, Any]) -> EvalResult:
    return EvalResult(
        task_type="text-classification",
        task_name="Stance detection",
        dataset_type=re.sub(r"[^a-z0-9]+", "-", dataset.lower()),
        dataset_name=dataset,
        metric_type=metric,
        metric_name=TITLES[metric],
        metric_value=float(shown_score((metric, scores[metric]))),
    )


def _as_text(value: Any) -> str:
    """A user's words cannot become Markdown, HTML or a link."""
    return re.sub(r"[\\`*_\[\]<>|&#!~$@]|:(?=/)|(?<=www)\.", lambda m: f"&#{ord(m[0])};", " ".join(str(value).split()))
