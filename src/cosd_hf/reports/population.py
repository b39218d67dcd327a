"""A predictions file divided into cells: one for each target, group and period."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.columns import ReadOptions, find_column, missing_column, plain
from ..data.dates import DATE_ORDERS, PERIODS, day_of, periods_of
from ..data.sources import open_table
from ..data.table import Table, cell_text
from ..metrics.scores import same_spelling
from ..models.errors import StanceError, shown
from ..models.labels import target_key
from .predictions import Predictions
from .training_rows import read_training_rows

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

    def __post_init__(self) -> None:
        object.__setattr__(self, "by", [self.by] if isinstance(self.by, str) else list(self.by or []))
        if self.period not in (None, *PERIODS) or self.date_order not in (None, *DATE_ORDERS):
            raise StanceError(f"The period is one of {PERIODS}, and the date order one of {DATE_ORDERS}.")
        if self.period and not self.date_column:
            raise StanceError("--period needs dates. Name their column with --date-column.")


class CellReader:
    """Reads a row's cell and its post from a predictions file or a coded file."""

    def __init__(self, table: Table, layout: ReadOptions, grouping: Grouping, needs_text: bool) -> None:
        self.table, self._only_target, self._asked = table, layout.target or ALL_ROWS, layout.target
        self._text = find_column(table.name, table.columns, "text", layout) if needs_text else None
        self._target = find_column(table.name, table.columns, "target", layout, needed=False)
        self.names_targets = self._target is not None or layout.target is not None
        names = {plain(name): index for index, name in enumerate(table.columns)}
        self.missing = [name for name in (*grouping.by, grouping.date_column) if name and plain(name) not in names]
        self._by = [names[plain(name)] for name in grouping.by if plain(name) in names]
        self._date = names.get(plain(grouping.date_column)) if grouping.date_column else None
        self._keys: dict[str, str] = {}

    def target(self, cells: list[Any]) -> str:
        if self._target is None:
            return self._only_target
        target = cell_text(cells[self._target])
        if self._asked and self._key(target) != self._key(self._asked):
            raise StanceError(
                f"{self.table.name} has rows about {shown(target)}, which --target would pool with the others. Leave "
                "--target out, or pass --target-column '' to ignore that column."
            )
        return target

    def cell(self, cells: list[Any]) -> Cell:
        group = " / ".join([cell_text(cells[column]).strip() for column in self._by])
        return self.target(cells), group, "" if self._date is None else day_of(cells[self._date])

    def post(self, cells: list[Any]) -> Post:
        return self.identify(cell_text(cells[self._text]), self.target(cells))  # type: ignore[index]

    def identify(self, text: str, target: str) -> Post:
        return " ".join(text.split()), self._key(target)

    def _key(self, target: str) -> str:
        if target not in self._keys:
            self._keys[target] = target_key(target)
        return self._keys[target]


class Population:
    """The labelled rows of a predictions file. Read it once with `scan`, then `settle` its cells.

    Attributes:
        trained: The true labels of the posts that the model was trained on.
        unlabelled: How many rows have no prediction; they belong to no cell.
    """

    def __init__(self, source: Any, layout: ReadOptions, grouping: Grouping, examples: Any, needs_text: bool) -> None:
        self.table, self.grouping = open_table(source, layout), grouping
        self.predictions = Predictions(self.table, layout)
        self.reader = CellReader(self.table, layout, grouping, needs_text or examples is not None)
        for name in self.reader.missing:
            raise missing_column(
                self.table.name, self.table.columns, f"column {name!r}", "Check --by and --date-column"
            )
        unnamed = None if self.reader.names_targets else ALL_ROWS
        rows = (
            []
            if examples is None
            else read_training_rows(examples, replace(layout, target=None), None, layout.target or unnamed)
        )
        if unnamed and len({target_key(each.target) for each in rows}) > 1:
            raise StanceError(f"--examples has several targets, and {self.table.name} names none. Pass --target.")
        self.trained = {self.reader.identify(each.text, unnamed or each.target): each.label for each in rows}
        self.unlabelled = 0
        self._ids: dict[Cell, int] = {}
        self._days: dict[str, str] = {}
        self._cells, self._labels, self._known, self._probabilities = array("i"), array("b"), array("b"), array("f")

    def cell_id(self, cell: Cell, table: Table, number: int) -> int:
        if cell not in self._ids:
            self._ids[cell] = len(self._ids)
            self._days.setdefault(cell[2], table.place(number))
        return self._ids[cell]

    def scan(self) -> Iterator[tuple[int, list[Any]]]:
        """Yields each labelled row's index among them, and its cells."""
        for number, cells in self.table.records():
            prediction = self.predictions.of(number, cells)
            if prediction is None:
                self.unlabelled += 1
                continue
            self._cells.append(self.cell_id(self.reader.cell(cells), self.table, number))
            self._labels.append(prediction[0])
            self._probabilities.extend(prediction[1])
            self._known.append(self.trained.get(self.reader.post(cells), -1) if self.trained else -1)
            yield len(self._cells) - 1, cells

    def settle(self) -> None:
        """Join different spellings, turn days into periods, and sort the cells."""
        if not self._cells:
            raise StanceError(f"{self.table.name} has no row with a predicted stance. Run cosd predict on some texts.")
        targets, groups, days = zip(*self._ids, strict=True)
        periods = {"": ""}
        if self.grouping.date_column:
            periods = periods_of(self._days, self.grouping.period or "month", self.grouping.date_order)
        settled = list(zip(same_spelling(targets), same_spelling(groups), map(periods.get, days), strict=True))
        self.cells: list[Any] = sorted(set(settled))
        if len(self.cells) > MAX_CELLS:
            raise StanceError(f"There are over {MAX_CELLS:,} targets, groups and periods. Choose coarser ones.")
        place = {cell: index for index, cell in enumerate(self.cells)}
        self.settled_id = np.array([place[cell] for cell in settled])
        self.cell_of_row = self.settled_id[np.array(self._cells)]
        self.labels, self.known = np.array(self._labels), np.array(self._known)
        self.probabilities = np.array(self._probabilities).reshape(-1, 3)
