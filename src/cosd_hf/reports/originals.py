"""The texts of a coder's sheet as the predictions have them, since saving a sheet may change them."""

import re
from collections import defaultdict
from typing import Any

from ..data.columns import columns_named, missing_column
from ..data.ids import id_text, refuse_rounded
from ..data.paths import Column
from ..data.table import Table, Unreadable
from ..models.errors import StanceError, shown
from ..models.words import post_key
from .population import CellReader, Population

_LOSABLE = re.compile(r"[?\x80-\U0010ffff]+")


def original_texts(sheet: CellReader, population: Population) -> dict[int, str]:
    """For the changed rows, by their number. They are found by --id-column, or by what a lossy save leaves."""
    own_ids, ids = _id_columns(sheet.table, population)
    rows = {}
    for number, cells in sheet.table.records():
        if isinstance(cells, Unreadable):
            raise StanceError(f"{sheet.table.place(number)}: {cells.problem}.")
        text = sheet.post(cells)[0]
        if own_ids:
            refuse_rounded(id_text(own_ids.of(cells)), sheet.table, number, own_ids)
        if (own_ids or _may_have_lost(text)) and (key := _key(own_ids, cells, text)):
            rows[number] = key, text
    found = _texts_by_key(population, ids, set(rows.values())) if rows else {}
    originals = {}
    for number, (key, text) in rows.items():
        if (texts := found.get(key)) and post_key(text) not in texts:
            if len(texts) > 1:
                cause = "and its id is that of several posts" if ids else "as if saving had turned letters into '?'"
                raise StanceError(
                    f"{sheet.table.place(number)}: {shown(text)} is not in {population.table.name}, {cause}. Use the "
                    "sheet as it was drawn, or name a column that tells the posts apart with --id-column."
                )
            (originals[number],) = texts.values()
    return originals


def _id_columns(sheet: Table, population: Population) -> tuple[Column | None, Column | None]:
    layout, columns = population.layout, []
    if layout.id_column is None:
        return None, None
    for table in (sheet, population.table):
        if found := columns_named(table, layout.id_column):
            columns.append(found[0])
        elif layout.coders or layout.coder_column:  # The flag may be meant for the coders' file.
            return None, None
        else:
            raise missing_column(table, f"column {layout.id_column!r}", "Check --id-column.")
    return columns[0], columns[1]


def _may_have_lost(text: str) -> bool:
    """Excel's plain CSV has a "?" for each character that Windows' code page lacks."""
    return "?" in text and text.encode("cp1252", "ignore").decode("cp1252") == text


def _key(ids: Column | None, cells: list[Any], text: str) -> str:
    return id_text(ids.of(cells)) if ids else _LOSABLE.sub("?", text)


def _texts_by_key(
    population: Population, ids: Column | None, wanted: set[tuple[str, str]]
) -> dict[str, dict[str, str]]:
    """One text for each of a key's different posts."""
    keys, found = {key for key, _ in wanted}, defaultdict[str, dict[str, str]](dict)
    for _, cells in population.table.records():
        if not isinstance(cells, Unreadable):
            text = population.reader.post(cells)[0]
            # Two are enough to know that a key is ambiguous.
            if (key := _key(ids, cells, text)) in keys and (len(found[key]) < 2 or (key, text) in wanted):
                found[key][post_key(text)] = text
    return found
