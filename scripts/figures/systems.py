"""The reference models and their test predictions. Each is made once and kept in --runs."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import corpora
import numpy as np

import cosd_hf
from cosd_hf import LabelSet
from cosd_hf.data.examples import Example
from cosd_hf.loading import load_predictor
from cosd_hf.metrics.baselines import rows_by_target, score_labels
from cosd_hf.metrics.uncertainty import calibration
from cosd_hf.reports.answers import probabilities_from

UKP_CODED = 1500
CURVE, DRAWS = (8, 32, 128), range(3)


@dataclass
class System:
    """`rows` is "semeval", "ukp", "ukp sample", "fnc1", or a number of SemEval rows a target."""

    rows: str | int
    settings: dict[str, Any] = field(default_factory=dict)


UNTRAINED = {
    "default": "default",
    "fast": "fast",
    "large-nli": "MoritzLaurer/deberta-v3-large-zeroshot-v2.0",
    "base-nli": "MoritzLaurer/deberta-v3-base-zeroshot-v2.0",
}
SYSTEMS = {
    "cosd-semeval": System("semeval"),
    **{f"semeval-seed-{seed}": System("semeval", {"seed": seed}) for seed in (1, 2)},
    "semeval-paper": System("semeval", {"recipe": "paper"}),
    "semeval-accurate": System("semeval", {"recipe": "accurate"}),
    **{f"semeval-{rows}-draw-{draw}": System(rows, {"seed": draw}) for rows in CURVE for draw in DRAWS},
    "cosd-ukp": System("ukp"),
    "ukp-teacher": System("ukp sample"),
    "fnc1": System("fnc1", {"classes": corpora.FNC_CLASSES, "start": "fast", "max_length": 160, "epochs": 2}),
    "semeval-fast": System("semeval", {"start": "fast"}),
}
TESTS = {
    "task-a": corpora.SEMEVAL_TEST,
    "task-b": corpora.SEMEVAL_TASK_B,
    "ukp-val": corpora.UKP["val"],
    "ukp-test": corpora.UKP["test"],
    "vast": corpora.VAST_TEST,
    **{name: f"{name}/test.csv" for name in ("wahlomat", "cstance", "mawqif", "mtcsd", "fnc1")},
}


@dataclass(frozen=True)
class Runs:
    data: Path
    folder: Path
    sample: int | None = None  # Rows of each test set other than SemEval's.

    def training_rows(self, name: str) -> list[Example]:
        system = SYSTEMS[name]
        if system.rows in ("ukp", "ukp sample"):
            rows = corpora.read(self.data, corpora.UKP["train"])
            return rows if system.rows == "ukp" else corpora.shuffled(rows)[:UKP_CODED]
        rows = corpora.read(self.data, *corpora.SEMEVAL_TRAIN)
        if isinstance(system.rows, int):
            rows = corpora.shuffled(rows, system.settings["seed"])
            return [rows[row] for own in rows_by_target(rows).values() for row in own[: system.rows]]
        return rows

    def model(self, name: str) -> Path:
        folder = self.folder / name
        if not folder.exists():
            system, files = SYSTEMS[name], {"semeval": corpora.SEMEVAL_TRAIN, "fnc1": ["fnc1/train.csv"]}
            rows = [self.data / each for each in files.get(system.rows, [])] or corpora.as_rows(
                self.training_rows(name)
            )
            print(name, cosd_hf.train(rows, folder, **system.settings).summary, flush=True)
        return folder

    def test_rows(self, test: str) -> list[Example]:
        rows = _test_rows(self.data, test)
        return corpora.shuffled(rows)[: self.sample] if self._is_sampled(test) else rows

    def _is_sampled(self, test: str) -> bool:
        return self.sample is not None and not test.startswith("task")

    def path(self, name: str, test: str) -> Path:
        return self.folder / "predictions" / f"{name} {test}{f' {self.sample}' if self._is_sampled(test) else ''}.npy"

    def probabilities(self, name: str, test: str) -> np.ndarray:
        def predict() -> np.ndarray:
            return probabilities_from(_predictor(UNTRAINED.get(name) or self.model(name)), self.test_rows(test))

        return corpora.kept(self.path(name, test), predict)

    def scores(self, name: str, *tests: str, keep: Callable[[Example], bool] = lambda row: True) -> dict[str, Any]:
        """The metric's dict for these test sets together, with the expected calibration error added."""
        rows = [row for test in tests for row in self.test_rows(test)]
        probabilities = np.concatenate([self.probabilities(name, test) for test in tests])[[*map(keep, rows)]]
        rows, classes = list(filter(keep, rows)), LabelSet.of(corpora.FNC_CLASSES if "fnc1" in tests else None)
        labels = probabilities.argmax(1)
        error = calibration(probabilities.max(1), labels == [each.label for each in rows])["error"]
        return {**score_labels(labels.tolist(), rows, classes), "calibration_error": error}


_predictor = lru_cache(1)(load_predictor)


@cache
def _test_rows(data: Path, test: str) -> list[Example]:
    rows = corpora.read(data, TESTS[test])
    if test == "vast":  # Its zero-shot rows only.
        with (data / TESTS[test]).open(encoding="utf-8", newline="") as file:
            rows = [row for row, cells in zip(rows, csv.DictReader(file), strict=True) if cells["seen?"] == "0"]
    return rows
