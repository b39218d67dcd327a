"""Rows out, as CSV, TSV, JSON Lines, Parquet or XLSX. A file appears only when it is whole."""

import csv
import datetime
import gzip
import io
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from ..models.errors import StanceError
from .formulas import escape
from .table import Table, cell_text

XLSX_ROWS, XLSX_CELL = 1_048_575, 32_767
Rows = Iterable[Sequence[Any]]


@dataclass
class Output:
    """Where rows go: `path`, or CSV on standard output. It is checked when it is made, before any work."""

    path: str | Path | None
    overwrite: bool = False
    inputs: Sequence[Any] = ()
    escape: bool = True

    def __post_init__(self) -> None:
        name = str(self.path or ".csv").lower()
        self.format = Path("x" + name.removesuffix(".gz")).suffix
        if self.format not in _WRITERS or (name.endswith(".gz") and self.format in (".parquet", ".xlsx")):
            raise StanceError(f"{self.path}: unknown format. End the name with one of {', '.join(_WRITERS)}.")
        if self.path is not None:
            check_new_file(self.path, self.overwrite, self.inputs)

    def check_fits(self, table: Table) -> None:
        if self.format != ".xlsx":
            return
        for count, (number, cells) in enumerate(table.records(), 1):
            if count > XLSX_ROWS or any(len(cell_text(cell)) > XLSX_CELL for cell in cells):
                raise StanceError(
                    f"{table.place(number)}: XLSX holds at most {XLSX_ROWS:,} rows and {XLSX_CELL:,} characters a "
                    "cell. Write CSV or Parquet."
                )

    def write(self, table: Table, columns: list[str], added: dict[str, type], rows: Rows) -> None:
        """Each row has the table's cells, under the names `columns`, and then one for each of `added`."""
        write = partial(_WRITERS[self.format], _Job(table, [*columns, *added], added, self.escape), rows)
        if self.path is None:
            sys.stdout.flush()
            return write(sys.stdout.buffer)
        with whole_file(self.path) as stream:
            if str(self.path).lower().endswith(".gz"):
                with gzip.GzipFile("", "wb", 6, stream, mtime=0) as zipped:
                    return write(zipped)
            write(stream)


def check_new_file(path: str | Path, overwrite: bool, inputs: Iterable[Any] = ()) -> None:
    path = Path(path)
    if path.is_dir():
        raise StanceError(f"{path} is a folder. Name a file.")
    if path.exists():
        if any(isinstance(each, str | Path) and Path(each).exists() and path.samefile(each) for each in inputs):
            raise StanceError(f"{path} is an input, so it cannot be the output. Name another file.")
        if not overwrite:
            raise StanceError(f"{path} already exists. Name another file, or pass --overwrite.")


@contextmanager
def whole_file(path: str | Path) -> Iterator[IO[bytes]]:
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.unfinished")
    try:
        with unfinished.open("wb") as stream:
            yield stream
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


@dataclass
class _Job:
    table: Table
    columns: list[str]
    added: dict[str, type]
    escape: bool

    @property
    def keys(self) -> list[str]:
        """The names, told apart where a header repeats one."""
        keys: dict[str, None] = {}
        for index, name in enumerate(self.columns):
            keys[f"{name}_{index + 1}" if name in keys else name] = None
        return list(keys)


@contextmanager
def _as_text(stream: IO[bytes]) -> Iterator[IO[str]]:
    text = io.TextIOWrapper(stream, "utf-8", "backslashreplace", newline="")
    try:
        yield text
    finally:
        text.detach()


def _text(cell: Any) -> str:
    return json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, (list, dict)) else cell_text(cell)


def _write_delimited(delimiter: str, job: _Job, rows: Rows, stream: IO[bytes]) -> None:
    protect = escape if job.escape else str
    with _as_text(stream) as text:
        writer = csv.writer(text, delimiter=delimiter)
        writer.writerow(map(protect, job.columns))
        writer.writerows([protect(cell) if type(cell) is str else _text(cell) for cell in row] for row in rows)


def _write_json_lines(job: _Job, rows: Rows, stream: IO[bytes]) -> None:
    encode, keys = json.JSONEncoder(ensure_ascii=False, default=str).encode, job.keys
    with _as_text(stream) as text:
        for row in rows:
            text.write(
                encode({key: cell if cell == cell else None for key, cell in zip(keys, row, strict=True)}) + "\n"
            )


def _write_parquet(job: _Job, rows: Rows, stream: IO[bytes]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    kinds = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    kinds |= {datetime.date: pa.date32(), datetime.datetime: pa.timestamp("us")}
    own = job.table.schema.types if job.table.schema else [kinds.get(k, pa.string()) for k in _kinds(job.table)]
    schema = pa.schema(zip(job.keys, [*own, *(kinds[kind] for kind in job.added.values())], strict=True))
    if job.table.schema and b"pandas" in (
        job.table.schema.metadata or {}
    ):  # Else pandas reads ids with gaps as floats.
        schema = schema.with_metadata({b"pandas": job.table.schema.metadata[b"pandas"]})

    def column(cells: Sequence[Any], kind: Any) -> Any:
        try:
            return pa.array(cells, kind)
        except (TypeError, ValueError):  # Cells of mixed kinds, or half an emoji, are kept as text.
            return pa.array([c if c is None else _text(c).encode("utf-8", "backslashreplace") for c in cells], kind)

    rows = iter(rows)
    with pq.ParquetWriter(stream, schema) as writer:
        while batch := list(islice(rows, 16_384)):
            writer.write_table(pa.table(list(map(column, zip(*batch, strict=True), schema.types)), schema=schema))


def _kinds(table: Table) -> list[type]:
    """Each column's one type, or `str` if it has several or its numbers would not survive."""
    found: list[set[type]] = [set() for _ in table.columns]
    for _, cells in table.records():
        for kinds, cell in zip(found, cells, strict=True):
            kind: type = type(cell)
            kinds.add(kind if kind is not int or abs(cell) < 2**53 else _Huge if abs(cell) < 2**63 else str)
    single = {frozenset({int, float}): float, frozenset({int, _Huge}): int, frozenset({_Huge}): int}
    present = [frozenset(kinds - {type(None)}) for kinds in found]
    return [single.get(kinds) or (next(iter(kinds)) if len(kinds) == 1 else str) for kinds in present]


class _Huge:
    """An integer that a float cannot hold."""


def _write_workbook(job: _Job, rows: Rows, stream: IO[bytes]) -> None:
    from xlsxwriter import Workbook

    with Workbook(stream, {"constant_memory": True, "use_zip64": True}) as workbook:
        sheet = workbook.add_worksheet()
        dates = {datetime.date: "yyyy-mm-dd", datetime.datetime: "yyyy-mm-dd hh:mm:ss"}
        formats = {kind: workbook.add_format({"num_format": pattern}) for kind, pattern in dates.items()}
        for index, row in enumerate(chain([job.columns], rows)):
            for column, cell in enumerate(row):
                if isinstance(cell, int | float) and abs(cell) < 1e15:  # Longer numbers would lose digits.
                    sheet.write(index, column, cell)
                elif type(cell) in formats and getattr(cell, "tzinfo", None) is None and cell.year > 1900:
                    sheet.write_datetime(index, column, cell, formats[type(cell)])
                elif text := _text(cell).encode("utf-8", "backslashreplace").decode():
                    if _RICH_TEXT.fullmatch(text):  # xlsxwriter would take it for its own markup.
                        sheet.write_rich_string(index, column, text[0], text[1], text[2:])
                    else:
                        sheet.write_string(index, column, text)


_RICH_TEXT = re.compile("<r>.*</r>", re.DOTALL)
_WRITERS: dict[str, Callable[..., None]] = {
    ".csv": partial(_write_delimited, ","),
    ".tsv": partial(_write_delimited, "\t"),
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}
