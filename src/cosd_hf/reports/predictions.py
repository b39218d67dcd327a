"""Predictions to report on: a pipeline's, or those in a file."""

from contextlib import suppress
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from ..data.columns import ReadOptions, find_column, label_key, label_meanings, plain
from ..data.examples import Example
from ..data.table import Table, cell_text
from ..labeling.verdicts import UNSURE
from ..models.errors import StanceError, shown
from ..models.labels import STANCES

UNSURE_ID = 3
_NAMES = ("predictedstance", "prediction", "predictions", "predicted", "pred", "predictedlabel")
Prediction = tuple[int, tuple[float, ...]]  # A label id or UNSURE_ID, and the three probabilities.


def probabilities_from(pipeline: Any, examples: list[Example]) -> np.ndarray:
    pairs = [pipeline.resolve(each.text, each.target) for each in examples]
    rows = []
    with tqdm(total=len(pairs), unit="row", mininterval=1, delay=1) as bar:
        for start in range(0, len(pairs), 512):
            rows += [list(result["scores"].values()) for result in pipeline.classify(pairs[start : start + 512])]
            bar.update(len(rows) - bar.n)
    return np.array(rows)


def prediction_column(table: Table) -> int | None:
    names = [plain(name) for name in table.columns]
    return next((names.index(name) for name in _NAMES if name in names), None)


class Predictions:
    def __init__(self, table: Table, layout: ReadOptions, any_label_column: bool = False) -> None:
        self.table, self._label = table, prediction_column(table)
        if self._label is None and any_label_column:
            self._label = find_column(table.name, table.columns, "label", ReadOptions(), needed=False)
        if self._label is None:
            raise StanceError(f"{table.name} has no column 'predicted_stance'. Label it with cosd predict first.")
        names = [plain(name) for name in table.columns]
        self._probabilities = [names.index(f"p{stance}") for stance in STANCES if f"p{stance}" in names]
        self.has_probabilities = len(self._probabilities) == 3
        self._meanings: dict[str, int | None] = {**label_meanings(layout.labels), UNSURE: UNSURE_ID}

    def of(self, number: int, cells: list[Any]) -> Prediction | None:
        """`None` for a row without a label. Without probabilities in the file, the label has them all."""
        value = cell_text(cells[self._label])  # type: ignore[index]
        try:
            label = self._meanings[value if value in self._meanings else label_key(value)]
        except KeyError:
            message = f"unknown prediction {shown(value)}. Expected favor, against or none; map others with --labels."
            raise StanceError(f"{self.table.place(number)}: {message}") from None
        if label is None:
            return None
        if not self.has_probabilities:
            return label, tuple(float(label == index) for index in range(3))
        with suppress(ValueError):
            probabilities = tuple([float(cell_text(cells[column]).replace(",", ".")) for column in self._probabilities])
            if 0.9 < sum(probabilities) < 1.1:
                return label, probabilities
        raise StanceError(f"{self.table.place(number)}: its three probabilities do not add up to 1. Predict again.")
