"""Ids of posts and authors, which a spreadsheet may have spoilt."""

import re
from typing import Any

from ..models.errors import StanceError, shown
from .paths import Column
from .table import Table, cell_text, unescape

ROUNDED = re.compile(r"\d([.,]\d{1,5})?[Ee]\+\d\d")


def id_text(cell: Any) -> str:
    """A column of numbers with gaps comes as floats."""
    return unescape(cell_text(cell)).strip().removesuffix(".0")


def refuse_rounded(name: str, table: Table, number: int, column: Column) -> None:
    if ROUNDED.fullmatch(name):
        raise StanceError(
            f"{table.place(number)}: {column.name!r} holds {shown(name)}, an id that a spreadsheet has rounded. Use "
            "the file from before that."
        )
