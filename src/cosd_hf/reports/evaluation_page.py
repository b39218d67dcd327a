"""The evaluation report: one HTML file that needs nothing else."""

import base64
import io
import logging
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Template
from matplotlib.figure import Figure

from ..data.coders import Codings
from ..data.examples import Example
from ..loading import load_predictor
from ..metrics.agreement import model_beside_coders
from ..metrics.baselines import majority_labels, ngram_labels, rows_by_target, score_labels
from ..metrics.scores import confusions, sides
from ..metrics.uncertainty import MAX_TARGETS, accuracy_by_coverage, bootstrap, calibration, largest_targets
from ..models.configuration_stance import StanceConfig
from ..models.errors import CheckpointError
from ..models.labels import LabelSet
from ..models.modeling_stance import StanceModel
from ..outputs import NewFile
from . import methods
from .answers import probabilities_from
from .plots import plot_calibration, plot_coverage

logger = logging.getLogger(__name__)
_DISAGREEMENTS_SHOWN = 25
_MAX_SVMS = 1000  # The n-gram baseline fits one for each target.


@dataclass
class Evaluation:
    """`training` is empty where it is not known; `trained` numbers the file's rows that are in it, scored or not.

    `codings` are the file's labels coder by coder, if it has several coders.
    """

    name: str
    examples: list[Example]
    classes: LabelSet
    labels: np.ndarray
    probabilities: np.ndarray | None
    training: list[Example]
    trained: set[int]
    model: StanceModel | None
    codings: Codings | None = None

    @property
    def seen(self) -> int:
        """How many of the scored rows were trained on."""
        return sum(each.row in self.trained for each in self.examples)

    @property
    def is_unchecked(self) -> bool:
        """Whether a row may have been trained on without our knowing."""
        return not self.training and (self.model is None or bool(self.model.config.data_hashes))


def write_page(file: NewFile, run: Evaluation) -> None:
    gold, targets = np.array([each.label for each in run.examples]), [each.target for each in run.examples]
    names, counts = confusions(run.labels.tolist(), gold.tolist(), targets, run.classes)
    systems = {}
    for system, labels in {"This model": run.labels.tolist(), **_baselines(run)}.items():
        intervals = bootstrap(confusions(labels, gold.tolist(), targets, run.classes)[1], classes=run.classes)
        systems[system] = {"scores": score_labels(labels, run.examples, run.classes), "intervals": intervals}
    sizes = counts.sum((1, 2))
    shown = [(names[index], sizes[index]) for index in largest_targets(counts)]
    page = Template(files(__package__).joinpath("evaluation_page.html").read_text("utf-8"), autoescape=True).render(
        run=run,
        stances=run.classes.names,
        has_f_avg=bool(sides(run.classes)),
        systems=systems,
        targets=shown,
        target_count=len(names),
        confusion=counts.sum(0),
        topics=_topics(run.model, [name for name, _ in shown]),
        pairs=_pairs(run),
        methods=_methods(run, **systems["This model"]).splitlines(),
        points=lambda score: f"{100 * score:.1f}",
        **_confidence(run, gold),
    )
    with file.open() as stream:
        stream.write(page.encode("utf-8", "replace"))


def _methods(run: Evaluation, scores: dict[str, Any], intervals: dict[str, np.ndarray]) -> str:
    rows, codings = len(run.examples), run.codings
    left_out = {
        "that had been used in training": len(run.trained) - run.seen,
        "on which the coders were tied": codings.ties if codings else 0,
    }
    return methods.paragraph(
        methods.labelled(rows, run.classes, None if run.model is None else run.model.config),
        methods.scored(rows, scores, intervals),
        codings and methods.majority(codings.votes.sum(1).max(), codings.ties),
        run.seen and f"The model was trained on {run.seen:,} of these texts, so the scores are too high.",
        run.training and not run.seen and "None of these texts is in the training files.",
        run.is_unchecked and "[State whether the model was trained on any of these texts.]",
        methods.left_out(left_out),
    )


def _pairs(run: Evaluation) -> list[dict[str, Any]]:
    if run.codings is None:
        return []
    labels = run.codings.labels[np.searchsorted(run.codings.rows, [each.row for each in run.examples])]
    return model_beside_coders(run.labels, labels, run.codings.coders, run.classes)


def _baselines(run: Evaluation) -> dict[str, list[int]]:
    if run.training and run.seen < len(run.examples):
        baselines = {"Majority class": majority_labels(run.training, run.examples)}
        if len(rows_by_target(run.training).keys() & rows_by_target(run.examples).keys()) <= _MAX_SVMS:
            baselines["N-gram SVM"] = ngram_labels(run.training, run.examples)
    else:
        # The majority of a target with a few rows would be its own labels.
        is_pooled = len(rows_by_target(run.examples)) > MAX_TARGETS
        known = [each._replace(target="") for each in run.examples] if is_pooled else run.examples
        baselines = {"Majority class of this file": majority_labels(known, known)}
    if run.model is not None and run.classes == LabelSet() and (start := _zero_shot_start(run.model.config)):
        logger.info("Scoring the zero-shot baseline.")
        try:
            predictor = load_predictor(start)
        except (CheckpointError, OSError):
            logger.warning(f"{start} cannot be loaded, so the report has no zero-shot baseline.")
        else:
            predictor.model.config.untrained = run.model.config.untrained
            baselines["Zero-shot"] = probabilities_from(predictor, run.examples).argmax(1).tolist()
    return baselines


def _zero_shot_start(config: StanceConfig) -> str | None:
    """The general model or NLI checkpoint that a model was trained from."""
    was_trained = config.fitted_targets is not None
    return (config.general_model or config.base_encoder) if was_trained and config.pooling.startswith("nli") else None


def _confidence(run: Evaluation, gold: np.ndarray) -> dict[str, Any]:
    right = run.labels == gold
    if run.probabilities is None:
        return {"disagreements": [(row, None) for row in np.flatnonzero(~right)[:_DISAGREEMENTS_SHOWN]]}
    confidence = run.probabilities[np.arange(len(gold)), run.labels]
    wrong = [row for row in np.argsort(-confidence, kind="stable") if not right[row]][:_DISAGREEMENTS_SHOWN]
    bins = calibration(confidence, right)
    kept = {limit: confidence >= limit for limit in (0.5, 0.6, 0.7, 0.8, 0.9)}
    return {
        "disagreements": [(row, confidence[row]) for row in wrong],
        "calibration_error": bins["error"],
        "calibration_plot": _data_url(plot_calibration(bins)),
        "coverage_plot": _data_url(plot_coverage(*accuracy_by_coverage(confidence, right))),
        "thresholds": [(limit, rows.mean(), right[rows].mean()) for limit, rows in kept.items() if rows.any()],
    }


def _topics(model: StanceModel | None, targets: list[str]) -> dict[str, list[list[list[str]]]]:
    """For each target that has them, each stance's topics as lists of words."""
    if model is None or "topic" not in model.scorers:
        return {}
    topics, count = model.scorers["topic"].topics, model.config.num_topics
    return {
        target: [[topics.top_words(index, c * count + topic) for topic in range(count)] for c in model.config.columns]
        for target in targets
        if (index := model.known.id_of(target)) >= 0
    }


def _data_url(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=160)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
