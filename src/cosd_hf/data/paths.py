"""Dotted paths into cells that hold objects, as in `--text-column tweet.full_text`."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from operator import itemgetter
from typing import Any, NamedTuple

from .table import Table

_DEEPEST = 8


class Column(NamedTuple):
    """A table's column, or a field inside it. `of` takes a row's cells to its value."""

    name: str
    position: int
    of: Callable[[list[Any]], Any]


def column_at(table: Table, position: int, keys: tuple[str, ...] = ()) -> Column:
    of = (lambda cells: _follow(_opened(cells[position]), keys)) if keys else itemgetter(position)
    return Column(".".join([table.columns[position], *keys]), position, of)


def _opened(cell: Any) -> Any:
    """CSV and XLSX hold a nested value as JSON, so that is how it comes back from `cosd predict`."""
    if isinstance(cell, str) and cell.startswith(('{"', '["', '[{"')):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def _follow(value: Any, keys: tuple[str, ...]) -> Any:
    """A list of one item is passed through. A longer one stays a list, unless a number picks from it."""
    if not keys:
        return value
    if isinstance(value, list) and keys[0].isdecimal():
        return _follow(value[int(keys[0])], keys[1:]) if int(keys[0]) < len(value) else None
    if isinstance(value, list):
        found = [_follow(each, keys) for each in value]
        return found[0] if len(found) == 1 else found or None
    return _follow(value.get(keys[0]), keys[1:]) if isinstance(value, Mapping) else None


def leaves(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each field of nested objects, with the keys that lead to it."""
    value = value if keys else _opened(value)
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], Mapping):
        value = value[0]
    if isinstance(value, Mapping) and len(keys) < _DEEPEST:
        for key, each in value.items():
            yield from leaves(each, (*keys, str(key)))
    elif keys:
        yield keys, value


def own_columns(table: Table) -> list[Column]:
    return [column_at(table, position) for position in range(len(table.columns))]


def nested_columns(table: Table) -> list[Column]:
    """The fields of the first rows, but for those in a column where a row holds several records."""
    paths = {(i, keys): None for _, cells in table.top for i, cell in enumerate(cells) for keys, _ in leaves(cell)}
    crowded = {column.position for column in _crowded(table)}
    return [column_at(table, position, keys) for position, keys in paths if position not in crowded]


def _crowded(table: Table) -> list[Column]:
    def several(cell: Any) -> bool:
        return isinstance(cell, list) and len(cell) > 1 and all(isinstance(each, Mapping) for each in cell)

    return [each for each in own_columns(table) if any(several(each.of(cells)) for _, cells in table.top)]


def columns_at_path(table: Table, path: str) -> list[Column]:
    """None, or the one that some row has, however far down the file."""
    starts = [(position, name) for position, name in enumerate(table.columns) if path.startswith(f"{name}.")]
    columns = [column_at(table, position, tuple(path[len(name) + 1 :].split("."))) for position, name in starts]
    return [each for each in columns if any(each.of(cells) is not None for _, cells in table.records())][:1]


def path_advice(table: Table, fits: Callable[[Column], bool]) -> str:
    paths = ", ".join([repr(each.name) for each in nested_columns(table) if fits(each)][:20])
    crowded = " or ".join(repr(each.name) for each in _crowded(table))
    return (f" Nested fields are named by their paths: {paths}." if paths else "") + (
        f" If the posts are listed in {crowded}, flatten the file to one post a row." if crowded else ""
    )


def text_in(table: Table, cell: Any) -> str | None:
    """`None` for an object, a list or a number, unless a spreadsheet made that number of what someone typed."""
    if isinstance(cell, str):
        return joined_text(cell) or cell
    return str(cell) if table.typed and type(cell) is int else joined_text(cell)


def joined_text(cell: Any) -> str | None:
    """Formatted text, stored as a list of strings and `{"text": ...}` spans. `None` for any other value."""
    cell = _opened(cell)
    if not isinstance(cell, list) or {isinstance(each, str) for each in cell} != {True, False}:
        return None
    parts: list[Any] = [each.get("text") if isinstance(each, Mapping) else each for each in cell]
    return "".join(parts) if all(isinstance(each, str) for each in parts) else None


def in_full(text: str, cells: list[Any]) -> str:
    """A text that was cut at "…", from the nested field where its row has all of it."""
    start = text.rpartition("…")[0].rstrip()
    start = start.partition(": ")[2] if start.startswith("RT @") else start
    fields = [each for cell in cells for keys, each in leaves(cell) if "text" in keys[-1] and isinstance(each, str)]
    return max([text, *(each.strip() for each in fields if len(start) > 10 and each.startswith(start))], key=len)
