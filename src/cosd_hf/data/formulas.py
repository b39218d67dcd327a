"""The apostrophe that keeps a spreadsheet from running a CSV cell as a formula."""

import re

_FORMULA = re.compile(r"(?![-+]\.?\d[\d.,]*(?:[eE][-+]?\d+)?%?\Z)[=+\-@\t\r]")  # A number is never one.


def escape(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) else cell


def unescape(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell.lstrip("'")) else cell
