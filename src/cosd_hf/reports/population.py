"""A predictions file divided into cells: one for each target, group and period."""

import logging
import random
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.columns import ReadOptions, columns_named, find_column, missing_column, plain
from ..data.paths import Column, joined_text
from ..data.sources import open_table
from ..data.table import Record, Table, cell_text, unescape
from ..data.votes import majority_label
from ..labeling.options import with_classes_of
from ..loading import ModelSource, config_of
from ..metrics.scores import same_spelling
from ..models.errors import StanceError
from ..models.labels import target_key
from .authors import Authors
from .chosen_targets import ChosenTargets
from .dates import DATE_ORDERS, PERIODS, day_of, periods_of
from .predictions import Predictions, prediction_column, with_classes_in
from .training_rows import copy_key, find_training_rows, read_training_rows

logger = logging.getLogger(__name__)
MAX_CELLS = 100_000
ALL_ROWS = "all rows"  # The target of a file that names none.
Cell = tuple[str, str, str]  # Target, group and day; once settled, the day gives way to its period.
Post = tuple[str, str]


@dataclass(frozen=True)
class Grouping:
    by: Any = None
    date_column: str | None = None
    period: str | None = None
    date_order: str | None = None
    unit_column: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "by", [self.by] if isinstance(self.by, str) else list(self.by or []))
        if self.period not in (None, *PERIODS) or self.date_order not in (None, *DATE_ORDERS):
            raise StanceError(f"The period is one of {PERIODS}, and the date order one of {DATE_ORDERS}.")
        if self.period and not self.date_column:
            raise StanceError("--period needs dates. Name their column with --date-column.")


class CellReader:
    """Reads a row's cell and its post from a predictions file or a coded file."""

    def __init__(self, table: Table, layout: ReadOptions, grouping: Grouping, needs_text: bool) -> None:
        self.table, self._only_target = table, layout.target or ALL_ROWS
        self.text = find_column(table, "text", layout) if needs_text else None
        # A target column that cannot be used must not end in one pooled share.
        named = "target" in map(plain, table.columns) and layout.target is None and layout.target_column is None
        self._target = find_column(table, "target", layout, needed=named)
        self.names_targets = self._target is not None or layout.target is not None
        found = {name: _group_column(table, name) for name in (*grouping.by, grouping.date_column) if name}
        self.missing = [name for name, column in found.items() if column is None]
        self._by = [column for name in grouping.by if (column := found.get(name))]
        self._date = found.get(grouping.date_column or "")
        self.author = _group_column(table, grouping.unit_column) if grouping.unit_column else None
        self.columns = [column for column in (self.text, self._target, *found.values(), self.author) if column]
        self._keys: dict[str, str] = {}

    def target(self, cells: list[Any]) -> str:
        return self._only_target if self._target is None else unescape(cell_text(self._target.of(cells)))

    def cell(self, cells: list[Any]) -> Cell:
        group = " / ".join([unescape(cell_text(column.of(cells))).strip() for column in self._by])
        return self.target(cells), group, "" if self._date is None else day_of(self._date.of(cells))

    def post(self, cells: list[Any]) -> Post:
        cell = self.text and self.text.of(cells)
        return " ".join((joined_text(cell) or cell_text(cell)).lstrip("'").split()), self._key(self.target(cells))

    def _key(self, target: str) -> str:
        if target not in self._keys:
            self._keys[target] = target_key(target)
        return self._keys[target]


def _group_column(table: Table, name: str) -> Column | None:
    """A name that `predict` took for itself, such as `status`, means the user's own column."""
    found = columns_named(table, f"input_{name}") or columns_named(table, name)
    if len(found) > 1:
        raise StanceError(f"{table.name}: {name!r} could be {found[0].name!r} or {found[1].name!r}. Rename one.")
    return found[0] if found else None


class Population:
    """The labelled rows on the `chosen` targets. `prepare` it, read it once with `scan`, then `settle` its cells.

    Attributes:
        trained: The true labels of the posts that the model was trained on.
        unlabelled: How many rows have no prediction; they belong to no cell.
        weights: Each row's part of its author in its cell; 1 without `authors`.
    """

    def __init__(
        self, source: Any, layout: ReadOptions, grouping: Grouping, model: ModelSource, column: str | None
    ) -> None:
        self.table, self.grouping, self.config = (
            open_table(source, layout),
            grouping,
            None if model is None else config_of(model),
        )
        found = prediction_column(self.table, column)
        layout = with_classes_in(self.table, found, layout)
        if len(layout.several) == 1:
            layout = replace(layout, target=layout.several[0], several=())
        self.chosen = ChosenTargets(self.table, layout)
        self.chosen.check()
        if layout.several and self.chosen.column is None:
            raise missing_column(self.table, "target column", "Name it with --target-column, or give one --target.")
        self.layout = layout if self.config is None else with_classes_of(self.config, layout)
        self.classes, self.predictions = self.layout.label_set, Predictions(self.table, found, self.layout)
        self.unlabelled = 0
        self.authors: Authors | None = None
        self._ids: dict[Cell, int] = {}
        self._days: dict[str, str] = {}
        self._cells, self._labels, self._known, self._probabilities = array("i"), array("b"), array("b"), array("f")

    @property
    def checks_examples(self) -> bool:
        """Only a trained model proves them to be training rows. Others may be what a sample was drawn without."""
        return bool(self.config and self.config.data_hashes)

    def prepare(self, examples: Any, others: Sequence[Table], needs_text: bool) -> None:
        """Find the columns and the training rows: `examples`, or a file that the model knows, here or in `others`."""
        layout, table = self.layout, self.table
        unnamed = None if CellReader(table, layout, self.grouping, False).names_targets else ALL_ROWS
        if examples is None:
            rows = find_training_rows([table, *others], layout, self.config)
        else:
            fallback = layout.target or (self.config and self.config.only_target) or unnamed
            config = self.config if self.checks_examples else None
            several = layout.several if layout.targets else layout.named_targets  # Rows keep their own targets.
            rows = read_training_rows(examples, replace(layout, target=None, several=several), config, fallback)
        if unnamed and len({target_key(each.target) for each in rows}) > 1:
            raise StanceError(f"The training files have several targets, and {table.name} names none. Pass --target.")
        votes, lot = defaultdict(list), random.Random(0)
        for each in rows:
            votes[copy_key(each.text, unnamed or each.target)].append(each.label)
        self.trained = {post: majority_label(labels, lot) for post, labels in votes.items()}
        self.reader = CellReader(table, layout, self.grouping, needs_text or bool(rows))
        for name in self.reader.missing:
            raise missing_column(table, f"column {name!r}", "Check --by and --date-column.")
        if self.reader.author:
            self.authors = Authors(table, self.reader.author)
        elif self.grouping.unit_column:
            raise missing_column(table, f"column {self.grouping.unit_column!r}", "Check --unit-column.")
        if self.reader.columns:
            logger.info(f"{table.name}: using {', '.join(repr(each.name) for each in self.reader.columns)}.")

    def cell_id(self, cell: Cell, table: Table, number: int) -> int:
        if cell not in self._ids:
            self._ids[cell] = len(self._ids)
            self._days.setdefault(cell[2], table.place(number))
        return self._ids[cell]

    def records(self) -> Iterator[Record]:
        return (record for record in self.table.records() if self.chosen.keeps(record[1]))

    def scan(self) -> Iterator[tuple[int, list[Any]]]:
        """Yields each labelled row's index among them, and its cells."""
        for number, cells in self.records():
            prediction = self.predictions.of(number, cells)
            if prediction is None:
                self.unlabelled += 1
                continue
            self._cells.append(self.cell_id(self.reader.cell(cells), self.table, number))
            self._labels.append(prediction[0])
            self._probabilities.extend(prediction[1])
            self._known.append(self.trained.get(copy_key(*self.reader.post(cells)), -1) if self.trained else -1)
            if self.authors:
                self.authors.add(number, cells)
            yield len(self._cells) - 1, cells

    def settle(self) -> None:
        """Join a target's spellings, turn days into periods, and sort the cells."""
        if not self._cells:
            raise StanceError(f"{self.table.name} has no row with a predicted stance. Run cosd predict on some texts.")
        targets, groups, days = zip(*self._ids, strict=True)
        periods = {"": ""}
        if self.grouping.date_column:
            periods = periods_of(self._days, self.grouping.period or "month", self.grouping.date_order)
        settled = list(zip(same_spelling(targets), groups, map(periods.get, days), strict=True))
        self.cells: list[Any] = sorted(set(settled))
        if len(self.cells) > MAX_CELLS:
            raise StanceError(f"There are over {MAX_CELLS:,} targets, groups and periods. Choose coarser ones.")
        place = {cell: index for index, cell in enumerate(self.cells)}
        self.settled_id = np.array([place[cell] for cell in settled])
        self.cell_of_row = self.settled_id[np.array(self._cells)]
        self.labels, self.known = np.array(self._labels), np.array(self._known)
        self.probabilities = np.array(self._probabilities).reshape(-1, len(self.classes))
        self.weights = self.authors.weights(self.cell_of_row) if self.authors else np.ones(len(self.labels))
