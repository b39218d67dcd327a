"""CSV and TSV."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ..models.errors import StanceError
from .columns import HEADER_ROWS, ReadOptions, find_header
from .formulas import unescape
from .table import Record, Table, Unreadable
from .text_files import MAX_ROW_CHARACTERS, UNDECODED, TextFile

_DELIMITERS = ",;\t|"


def read_delimited(file: TextFile, layout: ReadOptions) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    delimiter = {"tab": "\t", "\\t": "\t"}.get(layout.delimiter or "", layout.delimiter)
    if delimiter is not None and len(delimiter) != 1:
        raise StanceError(f"--delimiter: {delimiter!r} is not one character. Try ',', ';' or tab.")
    top = list(islice(file.lines(), HEADER_ROWS))
    start = find_header([re.split(f"[{re.escape(delimiter or _DELIMITERS)}]", line) for line in top], layout)
    header = top[start].rstrip("\r\n")
    # The header alone shows the dialect: posts are full of commas, semicolons and quotes.
    if delimiter is None and set(header) & set(_DELIMITERS):
        delimiter = csv.Sniffer().sniff(header.replace('"', "").replace("'", ""), _DELIMITERS).delimiter
    spaced = delimiter is not None and header.count(delimiter + " ") == header.count(delimiter) > 0
    reader = csv.reader(top[start:], delimiter=delimiter or ",", skipinitialspace=spaced)
    columns = [unescape(name) if layout.escape else name for name in next(reader)]
    skipped, width = start + reader.line_num, len(columns)

    def records() -> Iterator[Record]:
        for number, raw, cells in _split(islice(file.lines(), skipped, None), delimiter, spaced, width):
            if layout.escape and "'" in raw:
                cells = [unescape(cell) if cell[:1] == "'" else cell for cell in cells]
            if len(cells) != width:
                cells = _fit(cells, width, delimiter or ",")
            if not raw.isascii() and UNDECODED.search(raw):
                cells = Unreadable([UNDECODED.sub("\ufffd", cell) for cell in cells], file.undecodable)
            yield skipped + number, cells

    return Table(file.name, columns, records, unit="line")


def _split(
    lines: Iterator[str], delimiter: str | None, spaced: bool, width: int
) -> Iterator[tuple[int, str, list[str]]]:
    """Each record's line number, raw text and cells. A quote that opens no proper quoted cell is part of the text.

    Without a delimiter there is one column, and its commas are text.
    """
    returned: list[str] = []  # Lines that a stray quote had swallowed, last first.
    taken: list[str] = []
    separator, number = delimiter or "\n", 1
    dialect = csv.reader([], delimiter=delimiter or ",", skipinitialspace=spaced, strict=True).dialect  # Built once.
    blank = separator + " \t\r\n\xa0"

    def following() -> Iterator[str]:
        yield taken[0]
        while line := (returned.pop() if returned else next(lines, "")):
            taken.append(line)
            yield line

    while line := (returned.pop() if returned else next(lines, "")):
        if '"' in line:
            taken[:] = [line]
            cells = _quoted(following(), dialect)
            if cells is None and len(taken) == 1:  # Spaces may follow its last quote, and R escapes quotes.
                cells = _quoted(iter([line.rstrip(" \r\n").replace('\\"', '""')]), dialect)
            # In a tab file, lines that are each a whole row are rows, even if two stray quotes happen to pair up.
            whole_rows = delimiter == "\t" and len(taken) > 1 and all(t.count("\t") == width - 1 for t in taken)
            fits = cells and len(cells) >= width and not "".join(cells[width:]).strip()
            if cells and not whole_rows and (fits or (delimiter and len(taken) == 1)):
                if width == 1 or any(cells):
                    yield number, "".join(taken), cells
                number += len(taken)
                continue
            returned.extend(reversed(taken[1:]))
        if line.strip(blank):
            cells = line.rstrip("\r\n").split(separator)
            yield number, line, [cell.lstrip(" ") for cell in cells] if spaced else cells
        number += 1


def _quoted(lines: Iterator[str], dialect: Any) -> list[str] | None:
    try:
        return next(csv.reader(lines, dialect))
    except csv.Error:
        return None


def _fit(cells: list[str], width: int, delimiter: str) -> list[str]:
    if not "".join(cells[width:]).strip():
        return (cells + [""] * width)[:width]
    problem = (
        f"it has {len(cells)} cells but the header has {width}. Put a text that contains {delimiter!r} in double "
        "quotes and double the quotes in it, or give every column a name (in R: row.names=FALSE)"
    )
    return Unreadable([*cells[: width - 1], delimiter.join(cells[width - 1 :])], problem)
