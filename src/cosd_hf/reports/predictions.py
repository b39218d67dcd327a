"""The predictions in a file."""

import logging
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from ..data.columns import ReadOptions, columns_named, missing_column, plain
from ..data.meanings import label_key, label_meanings, unknown_label
from ..data.paths import Column, own_columns
from ..data.table import Table, Unreadable, cell_text
from ..models.errors import StanceError, shown
from ..models.labels import MAX_CLASSES, STANCES, UNSURE

logger = logging.getLogger(__name__)
PREDICTION_NAMES = ("predictedstance", "prediction", "predictions", "predicted", "pred", "predictedlabel")
Prediction = tuple[int, tuple[float, ...]]  # A label id or `Predictions.unsure`, and each class's probability.


def margins(probabilities: np.ndarray) -> np.ndarray:
    """How far each row's likeliest class leads the next: 0 is a toss-up."""
    ranked = np.sort(probabilities, axis=1)
    return ranked[:, -1] - ranked[:, -2]


def prediction_column(table: Table, name: str | None = None) -> Column | None:
    """The one so named, else one with a usual name."""
    wide = {f"predicted_stance_{each[7:]}" for each in table.columns if each.startswith("status_")} & {*table.columns}
    if name in wide or (wide and name is None and "predicted_stance" not in table.columns):
        raise StanceError(
            f"{table.name} has columns for each target, such as {shown(min(wide))}, but reports need a row for each "
            "text and target. Run cosd predict again without --wide."
        )
    if name is None:
        return next((c for usual in PREDICTION_NAMES for c in own_columns(table) if plain(c.name) == usual), None)
    if len(found := columns_named(table, name)) != 1:
        raise missing_column(table, f"single column {name!r}", "Check --prediction-column.")
    return found[0]


def with_classes_in(table: Table, column: Column | None, layout: ReadOptions) -> ReadOptions:
    """Unless classes are given, they are those of the `p_<class>` columns, which `predict` puts after its label."""
    if layout.classes is not None or column is None:
        return layout
    after = takewhile(lambda name: name.startswith("p_"), table.columns[column.position + 1 :])
    labels = {label_key(column.of(cells)) for _, cells in table.top} - {"", UNSURE, label_key(column.name)}
    for columns in (after, table.columns):
        names = [name[2:] for name in columns if name.startswith("p_")]
        if 2 <= len(names) <= MAX_CLASSES and labels <= set(map(label_key, names)):
            return layout if set(names) == set(STANCES) and not layout.ordinal else replace(layout, classes=names)
    return layout


def holds_labels(table: Table, column: Column, layout: ReadOptions, share: float) -> bool:
    """Whether at least this share of its first values are labels."""
    meanings = label_meanings(layout, table.label_names.get(column.name))
    keys = [key for _, cells in table.top if (key := label_key(column.of(cells)))]
    return bool(keys) and sum(key in meanings for key in keys) >= share * len(keys)


class Predictions:
    """`unsure` is the id that follows the classes'."""

    def __init__(self, table: Table, column: Column | None, layout: ReadOptions) -> None:
        if column is None:
            remedy = "Label the file with cosd predict, or name its predictions with --prediction-column."
            raise missing_column(table, "column 'predicted_stance'", remedy)
        logger.info(f"{table.name}: predictions from {column.name!r}.")
        self.table, self.column, self._layout, self.unsure = table, column, layout, len(layout.label_set)
        places = {label_key(name): index for index, name in enumerate(table.columns)}
        self._probabilities = [places.get(label_key(f"p_{name}"), -1) for name in layout.label_set]
        self.has_probabilities = -1 not in self._probabilities
        # Our own labels are class names already, whatever --labels says of a coder's.
        ours = self.has_probabilities and column.name == "predicted_stance"
        self._meanings = label_meanings(layout, table.label_names.get(column.name))
        self._meanings |= label_meanings(replace(layout, labels=None)) if ours else {}
        self._meanings |= {UNSURE: self.unsure, label_key(column.name): None}  # The second is a repeated header.

    def of(self, number: int, cells: list[Any]) -> Prediction | None:
        """`None` for a row without a label. Without probabilities in the file, the label has them all."""
        if type(cells) is Unreadable:
            raise StanceError(f"{self.table.place(number)}: {cells.problem}.")
        value = self.column.of(cells)
        key = value if type(value) is str and value in self._meanings else label_key(value)
        if key not in self._meanings:
            raise unknown_label(self.table, number, self.column, self._meanings, self._layout)
        if (label := self._meanings[key]) is None:
            return None
        if not self.has_probabilities:
            return label, tuple(float(label == index) for index in range(self.unsure))
        with suppress(ValueError):
            probabilities = tuple([float(cell_text(cells[column]).replace(",", ".")) for column in self._probabilities])
            if 0.9 < sum(probabilities) < 1.1:
                return label, probabilities
        found = ", ".join(shown(cells[column]) for column in self._probabilities)
        raise StanceError(
            f"{self.table.place(number)}: its probabilities, {found}, are not numbers that add up to 1. Mend them, or "
            "check --classes."
        )
