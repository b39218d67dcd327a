"""What a sheet says about how its rows were picked.

The mark is in every row, as in `informative-17`, so it survives any spreadsheet, and pasting into another sheet.
"""

import re
from typing import Any

INFORMATIVE = "informative"  # Chosen to teach the model.
DISPUTED = "disputed"  # The coders disagreed.
REMAINDER = "remainder"  # Random, but among the rows that were left when others, not random, had been excluded.
_MARK = re.compile(rf"\s*({INFORMATIVE}|{DISPUTED}|{REMAINDER})-\d+\s*", re.IGNORECASE)


def marked(mark: str | None, number: int) -> str | int:
    return number if mark is None else f"{mark}-{number}"


def marks_in(cells: list[Any]) -> set[str]:
    return {match[1].lower() for cell in cells if isinstance(cell, str) and (match := _MARK.fullmatch(cell))}
