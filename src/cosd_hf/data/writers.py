"""Rows out, as CSV, TSV, JSON Lines, Parquet or XLSX. A file appears only when it is whole."""

import codecs
import csv
import datetime
import gzip
import io
import json
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..models.errors import StanceError
from ..outputs import NewFile
from .table import Table, cell_text, escape

XLSX_ROWS, XLSX_COLUMNS, XLSX_CELL = 1_048_575, 16_384, 32_767
_FORMATS = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")
_RICH_TEXT = re.compile("<r>.*</r>", re.DOTALL)
Rows = Iterable[Sequence[Any]]


class Output(NewFile):
    """Where rows go: `path`, or CSV on standard output. It is checked when it is made, before any work."""

    def __init__(
        self, path: str | Path | None, overwrite: bool = False, inputs: Sequence[Any] = (), escape: bool = True
    ) -> None:
        name = str(path or ".csv").lower()
        self.format, self.zipped, self.escape = Path("x" + name.removesuffix(".gz")).suffix, name[-3:] == ".gz", escape
        if self.format not in _FORMATS or (self.zipped and self.format in (".parquet", ".xlsx")):
            raise StanceError(f"{path}: unknown format. End the name with one of {', '.join(_FORMATS)}.")
        super().__init__(path, overwrite, inputs)

    def check_fits(self, table: Table, added: int) -> None:
        for count, (number, cells) in enumerate(table.records() if self.format == ".xlsx" else [], 1):
            longest = max(len(_utf8(cell).decode().encode("utf-16-le")) for cell in cells) // 2  # As Excel counts.
            if count > XLSX_ROWS or len(cells) + added > XLSX_COLUMNS or longest > XLSX_CELL:
                raise StanceError(
                    f"{table.place(number)}: XLSX holds at most {XLSX_ROWS:,} rows, {XLSX_COLUMNS:,} columns and "
                    f"{XLSX_CELL:,} characters a cell, where an emoji counts twice. Write CSV or Parquet."
                )

    def write(self, table: Table, columns: list[str], added: dict[str, type], rows: Rows, mark: bool = False) -> None:
        """Each row has the table's cells, named `columns`, then those `added`. `mark` tells Excel that CSV is UTF-8."""
        names = [*columns, *added]
        sys.stdout.flush()
        with (
            self.open() if self.path else nullcontext(sys.stdout.buffer) as file,
            gzip.GzipFile("", "wb", 6, file, 0) if self.zipped else nullcontext(file) as stream,
        ):
            if self.format == ".parquet":
                _write_parquet(table, names, added, rows, stream)
            elif self.format == ".xlsx":
                _write_workbook(names, rows, stream)
            elif self.format == ".jsonl":
                _write_json_lines(names, rows, stream)
            else:
                text = codecs.getwriter("utf-8-sig" if mark else "utf-8")(stream, "backslashreplace")
                writer = csv.writer(text, delimiter="," if self.format == ".csv" else "\t")
                for row in chain([names], rows):
                    writer.writerow([escape(c) if self.escape and type(c) is str else _text(c) for c in row])


def keys_of(columns: Sequence[str]) -> list[str]:
    """The names, told apart where a header repeats one."""
    keys: dict[str, None] = {}
    for index, name in enumerate(columns):
        keys[f"{name}_{index + 1}" if name in keys else name] = None
    return list(keys)


def _text(cell: Any) -> str:
    return json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, (list, dict)) else cell_text(cell)


def _utf8(cell: Any) -> bytes:
    return _text(cell).encode("utf-8", "backslashreplace")  # Half an emoji is kept as its number.


def _write_json_lines(names: list[str], rows: Rows, stream: Any) -> None:
    encode, keys = json.JSONEncoder(ensure_ascii=False, default=str).encode, keys_of(names)
    for row in rows:
        line = encode(dict(zip(keys, row, strict=True)))
        if "NaN" in line or "Infinity" in line:  # JSON has neither.
            line = encode(json.loads(line, parse_constant=lambda _: None))
        stream.write(_utf8(line + "\n"))


def _write_parquet(table: Table, names: list[str], added: dict[str, type], rows: Rows, stream: Any) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    kinds = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    kinds |= {datetime.date: pa.date32(), datetime.datetime: pa.timestamp("us")}
    own = table.schema.types if table.schema else [kinds.get(k, pa.string()) for k in _kinds(table)]
    schema = pa.schema(zip(keys_of(names), [*own, *(kinds[kind] for kind in added.values())], strict=True))
    # Without its notes, pandas reads ids with gaps as floats, and `datasets` loses the names of a ClassLabel.
    notes = dict((table.schema and table.schema.metadata) or {})
    if features := json.loads(notes.get(b"huggingface", "{}")).get("info", {}).get("features"):
        pairs = zip(table.columns, schema.names, strict=False)
        notes[b"huggingface"] = json.dumps({"info": {"features": {n: features[o] for o, n in pairs if o in features}}})
    schema = schema.with_metadata(notes)

    def column(cells: Sequence[Any], kind: Any) -> Any:
        try:
            return pa.array(cells, kind)
        except (TypeError, ValueError):  # Cells of mixed kinds, or half an emoji, are kept as text.
            return pa.array([cell if cell is None else _utf8(cell) for cell in cells], kind)

    rows = iter(rows)
    with pq.ParquetWriter(stream, schema) as writer:
        while batch := list(islice(rows, 16_384)):
            writer.write_table(pa.table(list(map(column, zip(*batch, strict=True), schema.types)), schema=schema))


def _kinds(table: Table) -> list[type]:
    """Each column's one type, or `str` if it has several or its numbers would not survive."""
    found: list[set[Any]] = [set() for _ in table.columns]
    for _, cells in table.records():
        for kinds, cell in zip(found, cells, strict=True):
            kind = datetime.datetime if _is_naive(cell) and hasattr(cell, "hour") else type(cell)
            kinds.add(kind if kind is not int or abs(cell) < 2**53 else "big" if abs(cell) < 2**63 else str)
    each = [kinds - {type(None)} or {str} for kinds in found]
    return [float if k == {int, float} else int if k <= {int, "big"} else str if len(k) > 1 else k.pop() for k in each]


def _is_naive(cell: Any) -> bool:
    return isinstance(cell, datetime.date) and getattr(cell, "tzinfo", None) is None


def _write_workbook(names: list[str], rows: Rows, stream: Any) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    packed = io.BytesIO()  # xlsxwriter leaves its zip open when it fails, which on a file ends in a traceback.
    with TemporaryDirectory() as scratch:
        workbook = Workbook(packed, {"constant_memory": True, "use_zip64": True, "tmpdir": scratch})
        sheet = workbook.add_worksheet()
        formats = [workbook.add_format({"num_format": each}) for each in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss")]
        for index, row in enumerate(chain([names], rows)):
            for column, cell in enumerate(row):
                if isinstance(cell, int | float) and abs(cell) < 1e15:  # Longer numbers would lose digits.
                    sheet.write(index, column, cell)
                elif _is_naive(cell) and cell.year > 1900:
                    sheet.write_datetime(index, column, cell, formats[hasattr(cell, "hour")])
                elif _RICH_TEXT.fullmatch(text := _utf8(cell).decode()):  # xlsxwriter would take it for its own markup.
                    sheet.write_rich_string(index, column, text[0], text[1], text[2:])
                elif text:
                    sheet.write_string(index, column, text)
        try:
            workbook.close()
        except FileCreateError as error:
            raise error.args[0].with_traceback(None) from None  # Lets go of that zip while its buffer is open.
    stream.write(packed.getvalue())
