"""The labels of several coders: a column for each coder, a row for each coder and post, or a file for each coder."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..models.errors import StanceError, shown
from ..models.labels import LabelSet, target_key
from ..models.words import tidied
from .columns import NAMES, ReadOptions, columns_named, find_column, missing_column, plain
from .examples import Posts
from .ids import ROUNDED, id_text, refuse_rounded
from .meanings import label_key, label_meanings, unknown_label
from .paths import Column, own_columns
from .sources import as_sources, open_table
from .table import Record, Table, Unreadable, cell_text

BLANK = -1
MAX_ROWS, MAX_CODERS = 200_000, 1000
_NAMES = {
    "coder": "coder coderid annotator annotatorid rater raterid worker workerid",
    "id": "samplerow postid tweetid itemid unitid item id",
}


@dataclass
class Codings:
    """
    Attributes:
        posts: A row for each post, with the columns that hold neither labels nor coders.
        rows: The row of the file in which each post first stands, from 1.
        labels: [posts, coders]: class ids, or `BLANK`.
    """

    posts: Table
    rows: np.ndarray
    coders: list[str]
    labels: np.ndarray
    classes: LabelSet

    @property
    def votes(self) -> np.ndarray:
        """[posts, classes]: how many coders chose each."""
        return np.stack([(self.labels == index).sum(1) for index in range(len(self.classes))], axis=1)

    @property
    def majority(self) -> np.ndarray:
        """Each post's commonest label; `BLANK` for a tie."""
        votes = self.votes
        return np.where((votes == votes.max(1, keepdims=True)).sum(1) == 1, votes.argmax(1), BLANK)

    @property
    def ties(self) -> int:
        return int(((self.majority == BLANK) & self.votes.any(1)).sum())

    def where(self, keeps: Callable[[list[Any]], bool]) -> "Codings":
        """Only the posts whose cells pass."""
        kept = {index: record for index, record in enumerate(self.posts.records()) if keeps(record[1])}
        posts = _like(self.posts, self.posts.columns, list(kept.values()))
        return replace(self, posts=posts, rows=self.rows[list(kept)], labels=self.labels[list(kept)])

    def by_vote(self) -> Table:
        """A coded table with a row for each label given, so that training learns a split vote as split."""
        labels = np.sort(self.labels, axis=1)  # The order of --coders must not change the table's hash.
        return self._coded(np.nonzero(labels != BLANK)[0], labels[labels != BLANK])

    def by_majority(self) -> Table:
        """A coded table with a row for each post. A tie is left blank."""
        return self._coded(np.arange(len(self.labels)), self.majority)

    def name_of(self, label: int) -> str | None:
        return None if label == BLANK else self.classes.names[label]

    def _coded(self, posts: np.ndarray, labels: np.ndarray) -> Table:
        records = list(self.posts.records())
        rows = [(records[i][0], [*records[i][1], self.name_of(label)]) for i, label in zip(posts, labels, strict=True)]
        return _like(self.posts, [*self.posts.columns, "stance"], rows)


class _Vote(NamedTuple):
    place: str
    row: int
    record: Record  # In the columns of the first table.
    post: tuple[str, ...]
    id: str
    coder: str
    label: int


def read_codings(data: Any, layout: ReadOptions) -> Codings:
    tables, names = [open_table(source, layout) for source in as_sources(data)], _names(layout)
    if len(tables) == 1 and layout.coder_column is None:
        lacking = [f"column {name!r}" for name in names if not columns_named(tables[0], name)]
        if names and not lacking:
            return _from_columns(tables[0], layout, names)
        if _column(tables[0], "coder", None) is None:
            remedy = (
                "Name their columns with --coders a,b or their one column with --coder-column, or give a file each."
            )
            raise missing_column(tables[0], [*lacking, "coders"][0], remedy)
    return _from_rows(tables, layout, names)


def has_coders(table: Table, layout: ReadOptions) -> bool:
    """Whether the flags on coders are meant for this table. A command's other files may be ordinary ones."""
    if layout.coder_column is not None:
        return bool(columns_named(table, layout.coder_column))
    named = any(columns_named(table, name) for name in _names(layout))
    return named or (layout.names_coders and _column(table, "coder", None) is not None)


def check_coders(tables: list[Table], layout: ReadOptions) -> None:
    if layout.names_coders and not any(has_coders(table, layout) for table in tables):
        remedy = "Check --coders and --coder-column. A file with one coder's labels needs neither, nor --id-column."
        raise missing_column(tables[0], "coders", remedy)


def as_coded(layout: ReadOptions) -> ReadOptions:
    """How to read the tables that `Codings` makes."""
    return replace(layout, label_column="stance", labels=None)


def _names(layout: ReadOptions) -> list[str]:
    coders = layout.coders
    names = [str(each).strip() for each in (coders.split(",") if isinstance(coders, str) else coders or [])]
    if coders is not None and not 2 <= len(set(map(target_key, names)) - {""}) == len(names):
        raise StanceError(f"--coders is {shown(coders)}. Name two or more different coders, as in --coders a,b.")
    return names


def _from_columns(table: Table, layout: ReadOptions, names: list[str]) -> Codings:
    columns = [each for name in names for each in columns_named(table, name)]
    if not len(names) == len(columns) == len({each.name for each in columns}):
        raise StanceError(f"{table.name}: {', '.join(names)} do not name one column each. Rename the columns.")
    rows = list(_rows(table, layout, columns))
    labels = np.array([own for _, _, own in rows], np.int8).reshape(-1, len(names))
    posts = _posts(table, [record for record, _, _ in rows], columns)
    return Codings(posts, np.arange(len(rows)) + 1, names, labels, layout.label_set)


def _from_rows(tables: list[Table], layout: ReadOptions, names: list[str]) -> Codings:
    by_text = layout.id_column is None and all(find_column(table, "text", layout, needed=False) for table in tables)
    votes = [
        vote
        for table, name in zip(tables, _file_names(tables), strict=True)
        for vote in _votes(table, layout, name, tables[0].columns, by_text)
    ]
    coders = _coders(tables[0], votes, names)
    index = {target_key(name): place for place, name in enumerate(coders)}
    posts = _by_post([vote for vote in votes if target_key(vote.coder) in index], by_text)
    labels = np.full((len(posts), len(coders)), BLANK, np.int8)
    for row, own in enumerate(posts):
        for vote in own:
            if vote.label != BLANK:
                labels[row, index[target_key(vote.coder)]] = vote.label
    used = [find_column(tables[0], "label", layout), _column(tables[0], "coder", layout.coder_column)]
    table = _posts(tables[0], [own[0].record for own in posts], list(filter(None, used)))
    return Codings(table, np.array([own[0].row for own in posts]), coders, labels, layout.label_set)


def _votes(table: Table, layout: ReadOptions, file_name: str, columns: list[str], by_text: bool) -> Iterator[_Vote]:
    coders, ids = _column(table, "coder", layout.coder_column), _column(table, "id", layout.id_column)
    if not (ids or by_text):
        raise missing_column(table, "texts or ids", "Name them with --text-column or --id-column.")
    label_column = find_column(table, "label", layout)
    assert label_column is not None
    texts: dict[tuple[str, str, str], str] = {}
    for row, ((number, cells), (text, context, target), (label,)) in enumerate(_rows(table, layout, [label_column]), 1):
        coder = file_name if coders is None else id_text(coders.of(cells))
        post_id = "" if ids is None else id_text(ids.of(cells))
        if by_text and ROUNDED.fullmatch(post_id):
            post_id = ""
        elif ids is not None:
            refuse_rounded(post_id, table, number, ids)
        # Coders' texts may differ, but if one coder's do, the id stands for several posts.
        if not by_text and text and post_id and texts.setdefault((coder, post_id, target), text) != text:
            raise StanceError(
                f"{table.place(number)}: {shown(coder)} has another text with the id {shown(post_id)}. If a "
                "spreadsheet has rounded the ids, leave out --id-column, so that posts match by their text."
            )
        if coder and (text if by_text else post_id):
            if table.columns != columns:
                cells = [*map(dict(zip(table.columns, cells, strict=False)).get, columns)]
            post = (text, context, target) if by_text else (target,)
            yield _Vote(table.place(number), row, (number, cells), post, post_id, coder, label)
        elif label != BLANK:
            raise StanceError(f"{table.place(number)}: this label has no {'post' if coder else 'coder'}. Fill it in.")


def _by_post(votes: list[_Vote], by_text: bool) -> list[list[_Vote]]:
    """An id may be the label's own, so it only tells a text's copies apart. Without one, their order does."""
    copies = Counter((vote.post, target_key(vote.coder)) for vote in votes)
    needs_id = {post for (post, _), count in copies.items() if count > 1 or not by_text}
    posts, seen = defaultdict(list), Counter[Any]()
    first: dict[Any, _Vote] = {}
    for vote in votes:
        post = (vote.post, vote.id if vote.post in needs_id else "")
        seen[own := (post, target_key(vote.coder))] += 1
        if vote.label != BLANK and first.setdefault(own, vote).label != vote.label:
            raise StanceError(
                f"{vote.place}: {shown(vote.coder)} gave this post another label in {first[own].place}. Keep one, or "
                "tell the posts apart with --id-column."
            )
        posts[post, 1 if vote.id else seen[own]].append(vote)
    return list(posts.values())


def _coders(table: Table, votes: list[_Vote], names: list[str]) -> list[str]:
    """Those named, or else all who gave a label. Names match regardless of case."""
    found = {target_key(vote.coder): vote.coder for vote in votes if vote.label != BLANK}
    for name in names:
        if target_key(name) not in found:
            known = ", ".join(map(shown, list(found.values())[:20])) or "nobody"
            raise StanceError(f"{table.name} has labels by {known}, but none by {shown(name)}. Check --coders.")
    if len(names or found) > MAX_CODERS:
        raise StanceError(f"{table.name} has over {MAX_CODERS:,} coders. Check --coder-column.")
    return names or sorted(found.values())


def _rows(
    table: Table, layout: ReadOptions, columns: list[Column]
) -> Iterator[tuple[Record, tuple[str, str, str], list[int]]]:
    """Each record, its text, context and target where it has them, and its labels. A row that is no post has none."""
    once = replace(layout, several=(), targets=None)  # A row is not repeated for each target.
    posts = Posts(table, once, needs_target=False) if find_column(table, "text", layout, needed=False) else None
    targets = find_column(table, "target", layout, needed=False)
    meanings = [label_meanings(layout, table.label_names.get(column.name)) for column in columns]
    for count, (number, cells) in enumerate(table.records(), 1):
        if isinstance(cells, Unreadable):
            raise StanceError(f"{table.place(number)}: {cells.problem}.")
        if count > MAX_ROWS:
            raise StanceError(f"{table.name} has over {MAX_ROWS:,} rows. Give only those that were coded.")
        text, _, is_post = ("", "", True) if posts is None else posts.read(number, cells)
        labels = []
        for column, known in zip(columns, meanings, strict=True):
            if (key := label_key(column.of(cells)) if is_post else "") not in known:
                raise unknown_label(table, number, column, known, layout)
            labels.append(BLANK if (label := known[key]) is None else label)
        target = "" if targets is None else target_key(id_text(targets.of(cells)))
        context = "" if posts is None else posts.context(cells)
        yield (number, cells), (tidied(text).lstrip("'"), tidied(context).lstrip("'"), target), labels


def _column(table: Table, role: str, name: str | None) -> Column | None:
    """The one so named, or else the first with a usual name."""
    if name is None:
        return next((c for usual in _NAMES[role].split() for c in own_columns(table) if plain(c.name) == usual), None)
    if len(found := columns_named(table, name)) != 1:
        raise missing_column(table, f"single column {name!r}", f"Check --{role}-column.")
    return found[0]


def _file_names(tables: list[Table]) -> list[str]:
    stems = [Path(table.name).stem for table in tables]
    return stems if len(set(map(target_key, stems))) == len(stems) else [str(n) for n in range(1, len(stems) + 1)]


def _posts(table: Table, records: list[Record], used: list[Column]) -> Table:
    """The name `stance` is needed for the settled label, so a column like that is renamed, or dropped if empty."""
    kept = {}
    for index, name in enumerate(table.columns):
        if name not in (column.name for column in used):
            if plain(name) not in NAMES["label"][0].split():
                kept[index] = name
            elif any(cell_text(cells[index]) for _, cells in records):
                kept[index] = f"input_{name}"
    return _like(table, list(kept.values()), [(number, [cells[i] for i in kept]) for number, cells in records])


def _like(table: Table, columns: list[str], records: list[Record]) -> Table:
    return Table(table.name, columns, lambda: iter(records), table.unit, typed=table.typed, escaped=table.escaped)
