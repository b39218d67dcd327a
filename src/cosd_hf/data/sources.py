"""The one reader: whatever names or holds rows becomes a `Table`. A file's content tells its format."""

import atexit
import csv
import gzip
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from ..models.errors import StanceError
from ..outputs import resolved
from .arrow_tables import is_saved, load_folder_or_hub, read_dataset, read_parquet
from .columns import ReadOptions, check_header
from .delimited import read_delimited
from .json_files import ASSIGNMENT, from_objects, read_json, read_json_lines
from .table import Record, Table
from .text_files import Opener, TextFile
from .text_folders import read_text_folder
from .tweeteval import read_tweeteval, text_files_in
from .workbooks import read_workbook

MAX_JSON_BYTES = 1 << 30
_HUB_ID = re.compile(r"\w[\w-]*/(?!.*\.(?:[ct]sv|txt|jsonl?|parquet|xlsx?|gz|zip)$)[\w.-]+(:[\w.-]+)?", re.IGNORECASE)


def as_sources(data: Any) -> list[Any]:
    """One source or several. A list of dicts is one."""
    first = data[0] if isinstance(data, list | tuple) and data else {}
    return [data] if isinstance(first, Mapping) and not hasattr(first, "column_names") else list(data)


def open_table(source: Any, layout: ReadOptions) -> Table:
    if isinstance(source, Table):
        return source
    name = "the data" if not isinstance(source, str | Path) else "standard input" if str(source) == "-" else str(source)
    with _reading(name):
        table = _open(name, source, layout)
    stream = table.records

    def records() -> Iterator[Record]:
        with _reading(name):
            yield from stream()

    table.records = records
    if {"post", "topic_str", "ori_topic", "text_s"} <= set(table.columns):  # VAST, which does not name its numbers.
        table.label_names["label"] = {"0": "against", "1": "favor", "2": "none"}
    return table


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except StanceError:
        raise
    except UnicodeError as error:
        raise StanceError(f"{name} cannot be decoded ({error}). Name its encoding with --encoding.") from None
    except (MemoryError, RecursionError):
        raise StanceError(f"{name} is too large or too deeply nested to read. Save it as CSV or JSON Lines.") from None
    except (OSError, EOFError, ValueError, csv.Error, zlib.error, zipfile.BadZipFile) as error:
        raise StanceError(f"{name} cannot be read ({error}). Check that the file is whole.") from None


def _open(name: str, source: Any, layout: ReadOptions) -> Table:
    if not isinstance(source, str | Path):
        return _open_object(name, source)
    if str(source) == "-":
        return _open_file(name, _spool(sys.stdin.buffer), layout)
    path = resolved(source)
    if path.is_dir():
        if files := text_files_in(path):
            return read_tweeteval(name, files, layout.encoding)
        return load_folder_or_hub(str(path)) if is_saved(path) else read_text_folder(name, path, layout.encoding)
    if path.is_file():
        return _open_file(name, path, layout)
    if Path(source).exists():  # A pipe, which can be read only once and whose link leads nowhere.
        with open(source, "rb") as stream:
            return _open_file(name, _spool(stream), layout)
    if _HUB_ID.fullmatch(name) and not path.parent.exists():
        return load_folder_or_hub(name)
    raise StanceError(f"{name}: no such file. Check the path.")


def _open_object(name: str, source: Any) -> Table:
    if hasattr(source, "column_names") and hasattr(source, "num_rows"):  # A Dataset or a DatasetDict.
        return read_dataset(name, source)
    if hasattr(source, "itertuples"):  # A DataFrame.
        cells = [[*map(_native, row)] for row in source.itertuples(index=False)]
        return Table(name, [*map(str, source.columns)], lambda: enumerate(cells, 1))
    rows = [{key: _native(row[key]) for key in row} if isinstance(row, Mapping) else row for row in source]
    return from_objects(name, lambda: enumerate(rows, 1))


def _native(cell: Any) -> Any:
    """Python's own value for one of NumPy's, and for pandas' gaps."""
    return cell.tolist() if hasattr(cell, "tolist") else None if type(cell).__name__ in ("NAType", "NaTType") else cell


def _open_file(name: str, path: Path, layout: ReadOptions) -> Table:
    with path.open("rb") as stream:
        magic = stream.read(4)
    if magic == b"PAR1":
        return read_parquet(name, path)
    if magic == b"PK\3\4":
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.namelist() if not each.startswith("__MACOSX") and each[-1] != "/"]
            if len(members) == 1:
                return _open_file(name, _spool(archive.open(members[0])), layout)
    if magic in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
        return check_header(read_workbook(name, path, layout), layout)
    opener: Opener = partial(gzip.open if magic[:2] == b"\x1f\x8b" else open, path, "rb")  # type: ignore[assignment]
    file = TextFile(name, opener, layout.encoding)
    with opener() as stream:
        start = stream.read(1 << 16).decode(file.encoding, "replace").lstrip("\ufeff \t\r\n")
    if not start:
        raise StanceError(f"{name} is empty. It needs a header row and rows of texts.")
    named_lines = re.search(r"\.(jsonl|ndjson)(\.gz)?$", name, re.IGNORECASE) and start[0] != "["
    if named_lines or re.match(r"\{.*\}\s*[\r\n]\s*\{", start):
        return read_json_lines(file)
    if name.lower().endswith(".json") or re.match(r'\{\s*["}]|\[\s*[{\]]', ASSIGNMENT.sub("", start)):
        with opener() as stream:
            stream.seek(MAX_JSON_BYTES)  # Unpacks without keeping.
            if stream.read(1):
                raise StanceError(f"{name}: JSON is read whole, up to 1 GiB. Save it as JSON Lines, which is streamed.")
        return read_json(file)
    return check_header(read_delimited(file, layout), layout)


def _spool(stream: IO[bytes]) -> Path:
    with tempfile.NamedTemporaryFile(delete=False) as copy:
        atexit.register(Path(copy.name).unlink, missing_ok=True)
        shutil.copyfileobj(stream, copy)
    return Path(copy.name)
