"""What every reader gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

Record = tuple[int, list[Any]]  # Its line or row number, and one cell for each column.


class Unreadable(list[Any]):
    """The cells of a damaged row, as far as they could be made out."""

    def __init__(self, cells: list[Any], problem: str) -> None:
        super().__init__(cells)
        self.problem = problem


@dataclass
class Table:
    """
    Attributes:
        records: Streams the rows, anew on each call.
        unit: What a record's number counts.
        schema: The Arrow types of the columns, where the source has them.
        label_names: For a column of numbers, the names that the source gives them.
        hints: `ReadOptions` fields that the source's own format settles.
    """

    name: str
    columns: list[str]
    records: Callable[[], Iterator[Record]]
    unit: str = "row"
    schema: Any = None
    label_names: dict[str, dict[str, str]] = field(default_factory=dict)
    hints: dict[str, Any] = field(default_factory=dict)

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"


def cell_text(cell: Any) -> str:
    """Only a true gap (null, NaN) is empty; the words "NA", "null" and "None" are values."""
    if isinstance(cell, str):
        return cell
    return "" if cell is None or cell != cell else str(cell)
