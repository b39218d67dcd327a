"""CSV and TSV."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from ..models.errors import StanceError
from .columns import HEADER_ROWS, ReadOptions, find_header
from .table import Record, Table, Unreadable, unescape
from .text_files import MAX_ROW_CHARACTERS, UNDECODED, TextFile

_DELIMITERS = ",;\t|"
_ROW_NAME = re.compile(r'"\d+".*["\w]\s*\Z', re.DOTALL)


def read_delimited(file: TextFile, layout: ReadOptions) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    delimiter = {"tab": "\t", "\\t": "\t"}.get(layout.delimiter or "", layout.delimiter)
    if delimiter is not None and len(delimiter) != 1:
        raise StanceError(f"--delimiter: {delimiter!r} is not one character. Try ',', ';' or tab.")
    top = list(islice(file.lines(), HEADER_ROWS))
    start = find_header([re.split(f'[{re.escape(delimiter or _DELIMITERS)}]|" "', line) for line in top], layout)
    delimiter, header = delimiter or _delimiter(top[start:], layout), top[start].rstrip("\r\n")
    spaced = delimiter is not None and header.count(delimiter + " ") == header.count(delimiter) > 0
    reader = csv.reader(top[start:], delimiter=delimiter or ",", skipinitialspace=spaced)
    columns = next(reader) if delimiter or header[0] == '"' else [header]
    skipped = start + max(reader.line_num, 1)

    def split(width: int) -> Iterator[tuple[int, str, list[str]]]:
        return _split(islice(file.lines(), skipped, None), delimiter, spaced, width)

    first = list(islice(split(len(columns) + 1), HEADER_ROWS))
    if first and all(len(cells) == len(columns) + 1 and _ROW_NAME.match(raw) for _, raw, cells in first):
        columns.insert(0, "")  # R writes no name above its row names.
    ends_blank = any(len(cells) == len(columns) and not cells[-1].strip() for _, _, cells in first)
    ours = layout.escape and "predicted_stance" in columns  # In any other file, an apostrophe may be the writer's.

    def records() -> Iterator[Record]:
        for number, raw, cells in split(len(columns)):
            if ours and "'" in raw:
                cells = [unescape(cell) for cell in cells]
            if len(cells) != len(columns):
                cells = _fit(cells, columns, delimiter or ",", ends_blank)
            if not raw.isascii() and UNDECODED.search(raw):
                cells = Unreadable([UNDECODED.sub("\ufffd", cell) for cell in cells], file.undecodable)
            yield skipped + number, cells

    names = [unescape(name) if ours else name for name in columns]
    return Table(file.name, names, records, unit="line", escaped=layout.escape and not ours)


def _delimiter(lines: list[str], layout: ReadOptions) -> str | None:
    """What divides the header best, since posts are full of commas; failing that, what parts R's quoted cells."""
    headers = {each: next(csv.reader(lines, delimiter=each)) for each in _DELIMITERS}
    best = max(headers, key=lambda each: (layout.roles_in(headers[each]), len(headers[each])))
    quoted = re.match(r'"[^"]*"(?:\s+"\d+")?([ \t,;])"', "".join(lines[:2]))
    return best if len(headers[best]) > 1 else quoted[1] if quoted else None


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
        returned.extend(reversed(taken[1:]))
        del taken[1:]
        yield taken[0]
        while line := (returned.pop() if returned else next(lines, "")):
            taken.append(line)
            yield line

    while line := (returned.pop() if returned else next(lines, "")):
        if '"' in line:
            taken[:] = [line]
            cells = _quoted(taken, dialect) or _quoted(following(), dialect)  # Most records are one line.
            if cells is None:  # Spaces may follow its last quote, and some tools escape quotes with a backslash.
                mended = (re.sub(r'" +$', '"', each.rstrip("\r\n")).replace('\\"', '""') for each in following())
                cells = _quoted((each + "\n" for each in mended), dialect)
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


def _quoted(lines: Iterable[str], dialect: Any) -> list[str] | None:
    try:
        return next(csv.reader(lines, dialect))
    except csv.Error:
        return None


def _fit(cells: list[str], columns: list[str], delimiter: str, ends_blank: bool) -> list[str]:
    """Spare delimiters may end a line, unless one inside a text could have pushed an empty last cell out."""
    width = len(columns)
    pushed = len(cells) > width and (ends_blank or any(cell[:1] == " " and cell.strip() for cell in cells[1:]))
    if not pushed and not "".join(cells[width:] + columns[len(cells) :]).strip():
        return (cells + [""] * width)[:width]
    problem = (
        f"it has {len(cells)} cells but the header has {width}. Put a text that contains {delimiter!r} or a line break "
        "in double quotes, and give each row one cell for each name in the header (in R: row.names=FALSE)"
    )
    return Unreadable([*(cells + [""] * width)[: width - 1], delimiter.join(cells[width - 1 :])], problem)
