"""What every reader gives, and what a cell holds."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

Record = tuple[int, list[Any]]  # Its line or row number, and one cell for each column.
_FORMULA = re.compile(r"(?![-+]\.?\d[\d.,]*(?:[eE][-+]?\d+)?%?\Z)[=+\-@\t\r]")  # A number is never one.


class Unreadable(list[Any]):
    """The cells of a damaged row, as far as they could be made out."""

    def __init__(self, cells: list[Any], problem: str) -> None:
        super().__init__(cells)
        self.problem = problem


@dataclass
class Table:
    name: str
    columns: list[str]
    records: Callable[[], Iterator[Record]]  # Streams the rows, anew on each call.
    unit: str = "row"  # What a record's number counts.
    schema: Any = None  # The Arrow types of the columns, where the source has them.
    label_names: dict[str, dict[str, str]] = field(default_factory=dict)  # What the source calls a column's numbers.
    typed: bool = False  # A workbook, where the answer "100" has become a number.
    escaped: bool = False  # Its cells may still carry the apostrophe of `escape`.

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    @cached_property
    def top(self) -> list[Record]:
        """The first rows, which show what a column holds."""
        return [record for record in islice(self.records(), 200) if type(record[1]) is not Unreadable]


def cell_text(cell: Any) -> str:
    """Only a true gap (null, NaN) is empty; the words "NA", "null" and "None" are values."""
    return cell if isinstance(cell, str) else "" if cell is None or cell != cell else str(cell)


def escape(cell: str) -> str:
    """With the apostrophe that keeps a spreadsheet from running a CSV cell as a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def unescape(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell.lstrip("'")) else cell
