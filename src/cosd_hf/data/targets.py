"""Several targets: their wordings, and a table with a row for each text and target."""

import logging
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..models.errors import StanceError, shown
from ..models.labels import target_key
from ..models.targets import wordings_of
from .columns import ReadOptions, columns_named, find_column, missing_column, names_beside, plain
from .meanings import label_key, label_meanings
from .paths import Column, own_columns
from .sources import open_table
from .table import Record, Table, Unreadable, cell_text

logger = logging.getLogger(__name__)
TARGET_COLUMN, LABEL_COLUMN = "target", "stance"
_AFFIX = re.compile(r"^(stance|label)[ _.-]+(?=\w)|(?<=\w)[ _.-]+(stance|label)$", re.IGNORECASE)


def read_wordings(source: Any) -> dict[str, str]:
    """`--targets`. A target without a wording is read by its name."""
    table = open_table(source, ReadOptions())
    if not (found := columns_named(table, "target")) or not (worded := columns_named(table, "wording")):
        raise missing_column(table, "columns 'target' and 'wording'", "--targets needs both.")
    pairs = []
    for number, cells in table.records():
        if isinstance(cells, Unreadable):
            raise StanceError(f"{table.place(number)}: {cells.problem}.")
        name, wording = (cell_text(column.of(cells)).strip() for column in (found[0], worded[0]))
        pairs.append((name, wording or name))
    try:
        wordings_of([name for name, _ in pairs])
    except StanceError as error:
        raise StanceError(f"{table.name}: {error}") from None
    return dict(pairs)


def targets_for_every_row(table: Table, layout: ReadOptions) -> list[str]:
    """For uncoded rows. Empty for one target, or for `--targets` that only word the rows' own."""
    if layout.target or not (names := layout.named_targets):
        return []
    own = None if layout.several else find_column(table, "target", layout, needed=False)
    return [] if own and (layout.target_column or _uses_names(table, own, names)) else names


def _uses_names(table: Table, own: Column, names: list[str]) -> bool:
    """A file may have some of the listed targets, or have them all and more. Anything between is unclear."""
    listed, found, others = set(map(target_key, names)), set(), ""
    for _, cells in table.records():
        if (key := _key_in(own, cells)) in listed:
            found.add(key)
        elif not isinstance(cells, Unreadable) and plain(key) != plain(own.name):
            others = others or key
    if found and others and (lacking := listed - found):
        raise StanceError(
            f"{table.name}: its column {own.name!r} has {shown(min(found))} of --targets, but also {shown(others)}, "
            f"and lacks {shown(min(lacking))}. To keep each row's own target, pass --target-column "
            f"{shlex.quote(own.name)}. To give every text each target, pass --target-column ''."
        )
    return bool(found)


def repeated_for(table: Table, layout: ReadOptions) -> set[str]:
    """The keys of the table's own targets, if it has its texts once for each already, as `predict` writes them."""
    if not (own := columns_named(table, TARGET_COLUMN)) or not (text := find_column(table, "text", layout, False)):
        return set()
    # The first texts stand for all, which bounds the memory. Their other rows may be anywhere.
    targets: dict[str, set[str]] = {cell_text(text.of(cells)): set() for _, cells in table.top}
    for _, cells in table.records():
        if (found := targets.get(cell_text(text.of(cells)))) is not None:
            found.add(_key_in(own[0], cells))
    several = [each for each in targets.values() if len(each) > 1]
    return set().union(*several) if 2 * len(several) > len(targets) else set()


def already_repeated(table: Table, own: set[str]) -> StanceError:
    return StanceError(
        f"{table.name} already has each text once for each of {', '.join(map(shown, sorted(own)[:10]))}, so with these "
        "targets a text would count several times. Use the file that it was made from, or name its own targets."
    )


def _key_in(column: Column, cells: list[Any]) -> str:
    return target_key(cell_text(column.of(cells)))


def by_coded_target(table: Table, layout: ReadOptions) -> Table | None:
    """Coded rows, if they have a column of labels for each target."""
    if layout.label_column is not None:
        return None
    columns = {name: column for name in layout.named_targets if (column := labels_for(table, name))}
    if find_column(table, "label", layout, needed=False) and len(columns) < 2:
        return None
    if columns and (lacking := [name for name in layout.named_targets if name not in columns]):
        wanted = f"column of labels for the target {shown(lacking[0])}"
        if layout.several or set(several_label_columns(table, layout)) - {each.name for each in columns.values()}:
            raise missing_column(table, wanted, "Name it after its target, or choose the targets with --target.")
        logger.warning(f"{table.name} has no {wanted}, which is left out.")
    if not columns:
        _refuse_unnamed(table, layout)
        return None
    # In the file's order, so that the rows and their hash do not depend on that of the flags.
    columns = dict(sorted(columns.items(), key=lambda each: each[1].position))
    logger.info(f"{table.name}: labels from {', '.join(repr(each.name) for each in columns.values())}.")
    if not (own := repeated_for(table, layout)):
        return repeated(table, columns)
    if not own >= set(map(target_key, columns)):
        raise already_repeated(table, own)
    return repeated(table, columns, only=columns_named(table, TARGET_COLUMN)[0])


def label_column_names(target: str) -> list[str]:
    """What a column of this target's labels may be called, made `plain`."""
    return [each.format(plain(target)) for each in ("{}", "stance{}", "{}stance", "label{}", "{}label")]


def labels_for(table: Table, target: str) -> Column | None:
    names = label_column_names(target)
    found = [each for each in own_columns(table) if each.name == target]
    found = found or [each for each in own_columns(table) if plain(each.name) in names]
    if len(found) > 1:
        raise StanceError(f"{table.name}: both {found[0].name!r} and {found[1].name!r} fit {target!r}. Rename one.")
    return found[0] if found else None


def several_label_columns(table: Table, layout: ReadOptions) -> list[str]:
    """The columns whose first values are all labels, if there is more than one."""
    meanings = label_meanings(layout).keys()
    coded = [each for each in own_columns(table) if "predicted_stance" not in each.name]
    values = {each.name: {label_key(each.of(cells)) for _, cells in table.top} - {""} for each in coded}
    names = [name for name, keys in values.items() if keys and keys <= meanings]
    return names if len(names) > 1 else []


def _refuse_unnamed(table: Table, layout: ReadOptions) -> None:
    """Columns of labels might as well be those of several coders, so the user has to say."""
    if names := several_label_columns(table, layout):
        flags = " ".join(f"--target {shlex.quote(_AFFIX.sub('', name))}" for name in names[:20])
        raise StanceError(
            f"{table.name} has labels in several columns. If each is a target's, pass {flags}, or --targets with "
            "their wordings. If each is a coder's, name them with --coders to train or evaluate, or settle them with "
            "cosd agree. Else choose one with --label-column."
        )


def repeated(table: Table, labels: Mapping[str, Column | None], only: Column | None = None) -> Table:
    """Each row once for each target, followed by that target and, where it has a column of labels, its label.

    With `only`, a row comes just once, for its target in that column.
    """
    by_key = {target_key(name): column for name, column in labels.items()}
    columns = [column for column in labels.values() if column]
    added = [TARGET_COLUMN, *[LABEL_COLUMN] * bool(columns)]

    def records() -> Iterator[Record]:
        for number, cells in table.records():
            pairs = [(cell_text(only.of(cells)), by_key.get(_key_in(only, cells)))] if only else labels.items()
            for name, column in pairs:
                row = [*cells, name, column and column.of(cells)] if columns else [*cells, name]
                yield number, Unreadable(row, cells.problem) if isinstance(cells, Unreadable) else row

    own = [table.label_names.get(column.name, {}) for column in columns]
    if any(each != own[0] for each in own):
        raise StanceError(f"{table.name}: its columns number their labels differently. Save the labels as words.")
    names, numbering = [*names_beside(table.columns, added), *added], {LABEL_COLUMN: own[0]} if own else {}
    schema = None if columns or table.schema is None else _with_target(table.schema)
    return replace(table, columns=names, records=records, schema=schema, label_names=numbering)


def _with_target(schema: Any) -> Any:
    import pyarrow as pa

    return schema.append(pa.field(TARGET_COLUMN, pa.string()))
