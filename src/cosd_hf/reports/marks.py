"""What a sheet says about how its rows were picked.

The mark is in every row, as in `informative-17`, so it survives any spreadsheet, and pasting into another sheet.
Each row of a remainder also has a witness, the checksum of one excluded post, as in `remainder-17-5f3a09c2`.
"""

import re
import zlib
from typing import Any

INFORMATIVE = "informative"  # Chosen to teach the model.
DISPUTED = "disputed"  # The coders disagreed.
REMAINDER = "remainder"  # Random, but among the rows that were left when others, not random, had been excluded.
_MARK = re.compile(rf"\s*({INFORMATIVE}|{DISPUTED}|{REMAINDER})-\d+(?:-([0-9a-f]{{8}}))?\s*", re.IGNORECASE)


def marked(mark: str | None, number: int, witness: str = "") -> str | int:
    return number if mark is None else f"{mark}-{number}-{witness}".rstrip("-")


def witness_of(text: str) -> str:
    return f"{zlib.crc32(text.encode('utf-8', 'replace')):08x}"


def marks_in(cells: list[Any]) -> set[str]:
    return {match[1].lower() for match in _matches(cells)}


def witnesses_in(cells: list[Any]) -> list[str]:
    return [match[2].lower() for match in _matches(cells) if match[2]]


def _matches(cells: list[Any]) -> list[re.Match[str]]:
    return [match for cell in cells if isinstance(cell, str) and (match := _MARK.fullmatch(cell))]
