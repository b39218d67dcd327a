"""JSON Lines, JSON, and rows that are already dicts."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ..models.errors import StanceError
from .table import Record, Table, Unreadable
from .text_files import UNDECODED, TextFile

MAX_COLUMNS = 16_384
_NOT_AN_OBJECT = 'it is not a JSON object. Write each row like {"text": "...", "target": "..."}'
ASSIGNMENT = re.compile(r"\A[\w.]+ *= *(?=[\[{])")  # JSON that was saved as a script.
_decode = json.JSONDecoder(strict=False).decode  # A tab that was typed into a text is text.


def read_json_lines(file: TextFile) -> Table:
    def objects() -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(file.lines(), 1):
            if not line.isascii() and UNDECODED.search(line):
                yield number, Unreadable([], file.undecodable)
            elif line.strip():
                try:
                    yield number, _decode(line.rstrip().removesuffix(","))
                except (ValueError, RecursionError):
                    yield number, None

    return from_objects(file.name, objects, "line")


def read_json(file: TextFile) -> Table:
    """A list of rows, an object that wraps one, or pandas' object of columns. It is read whole."""
    try:
        content = _decode(ASSIGNMENT.sub("", file.read()).rstrip("; \r\n"))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return read_json_lines(file)
        raise StanceError(f"{file.name}, line {error.lineno}: not valid JSON ({error.msg}). Mend it there.") from None
    if isinstance(content, dict):
        lists = [value for value in content.values() if isinstance(value, list) and value and type(value[0]) is dict]
        if content and all(isinstance(each, dict) and "".join(each).isdecimal() for each in content.values()):
            rows = dict.fromkeys(row for column in content.values() for row in column)
            content = [{name: column.get(row) for name, column in content.items()} for row in rows]
        else:
            content = lists[0] if len(lists) == 1 and "text" not in content else [content]
    return from_objects(file.name, lambda: enumerate(content if isinstance(content, list) else [], 1))


def from_objects(name: str, objects: Callable[[], Iterable[tuple[int, Any]]], unit: str = "row") -> Table:
    keys: dict[str, Any] = {}
    for _, each in objects():  # A key that first appears in the last row is a column too.
        keys.update(each if isinstance(each, Mapping) else {})
        if len(keys) > MAX_COLUMNS:
            raise StanceError(f"{name}: its rows have over {MAX_COLUMNS:,} different keys. Remove some.")
    if not keys:
        raise StanceError(f"{name} has no rows. " + 'Write each like {"text": "...", "target": "..."}.')

    def records() -> Iterator[Record]:
        for number, each in objects():
            if isinstance(each, Mapping):
                yield number, [each.get(key) for key in keys]
            else:
                yield number, Unreadable([None] * len(keys), getattr(each, "problem", _NOT_AN_OBJECT))

    return Table(name, [str(key) for key in keys], records, unit)
