"""`--unit-column`: who wrote each row, so that each author can count once."""

from array import array
from typing import Any

import numpy as np

from ..data.ids import refuse_rounded
from ..data.paths import Column
from ..data.table import Table, cell_text, unescape
from ..models.errors import StanceError, shown
from ..models.marks import MISSING, PRINTED_DATA

NOBODY = -1
_GONE = ("[deleted]", "[removed]")  # Many people, who would otherwise be one prolific author.


class Authors:
    """Names are ids, so they keep their case."""

    def __init__(self, table: Table, column: Column) -> None:
        self.table, self.column = table, column
        self.of_row = array("i")
        self._ids = dict.fromkeys([*MISSING, *_GONE], NOBODY)

    def add(self, number: int, cells: list[Any]) -> None:
        if (name := _name(self.column.of(cells))) not in self._ids:
            place = f"{self.table.place(number)}: {self.column.name!r} holds {shown(name)}"
            if PRINTED_DATA.fullmatch(name):
                raise StanceError(f"{place}. Name the field with the id, as in --unit-column {self.column.name}.id.")
            refuse_rounded(name, self.table, number, self.column)
            self._ids[name] = len(self._ids)
        self.of_row.append(self._ids[name])

    def id_of(self, cell: Any) -> int:
        return self._ids.get(_name(cell), NOBODY)

    def case_twins(self) -> str:
        """Two names that differ only in case, if there are any."""
        first: dict[str, str] = {}
        for name, number in self._ids.items():
            if number != NOBODY and (other := first.setdefault(name.casefold(), name)) != name:
                return f"{shown(other)} and {shown(name)}"
        return ""

    def weights(self, cell_of_row: np.ndarray) -> np.ndarray:
        """For each row, 1 over the number of its author's rows in its cell; 0 for a row without an author."""
        ids = np.array(self.of_row)
        if (ids == NOBODY).all():
            raise StanceError(f"{self.table.name}: {self.column.name!r} names no author. Check --unit-column.")
        _, pair, rows = np.unique(cell_of_row * (len(self._ids) + 1) + ids, return_inverse=True, return_counts=True)
        return (ids != NOBODY) / rows[pair]


def _name(cell: Any) -> str:
    is_whole = isinstance(cell, float) and cell.is_integer()  # A column of numbers with gaps comes as floats.
    return unescape(cell_text(int(cell) if is_whole else cell)).strip()
