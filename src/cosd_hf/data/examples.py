"""A table's rows as texts, targets and labels, checked once."""

import hashlib
import json
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ..models.errors import StanceError, shown
from ..models.inputs import Query
from ..models.labels import target_key
from ..models.marks import MISSING, NO_POST, PRINTED_DATA, is_mark
from ..models.windows import MAX_CHARACTERS
from ..models.words import misspelling_of, without_html
from .columns import ReadOptions, find_column, plain
from .meanings import label_key, label_meanings, unknown_label
from .paths import in_full, text_in
from .sources import as_sources, open_table
from .table import Table, Unreadable, cell_text, unescape
from .targets import LABEL_COLUMN, TARGET_COLUMN, by_coded_target, labels_for, repeated, targets_for_every_row

logger = logging.getLogger(__name__)
MAX_CODED_ROWS = 1_000_000
_SPLITS = {"train": "train(ing)?", "validation": "val(id(ation)?)?|dev(elopment)?|trial", "test": "test(ing)?"}


class Example(NamedTuple):
    """`label` indexes the label set. `row` counts the data rows from 1, through all the tables read together.

    `target` is what the model reads. Where that is a fuller wording, `name` is what the results call it.
    """

    text: str
    target: str
    label: int
    row: int = 0
    split: str | None = None
    context: str = ""
    name: str = ""

    @property
    def query(self) -> Query:
        return Query(self.text, self.target, self.context)

    @property
    def named(self) -> "Example":
        return self._replace(target=self.name, name="") if self.name else self


class Posts:
    """A table whose text and target have been found. It reads no label.

    Attributes:
        source: The table as it came.
        table: The same or, with several targets, one that has each row once for each of them.
        columns: Those found, by role.
    """

    _MORE_ROLES: dict[str, bool] = {}  # And whether each is needed.

    def __init__(self, source: Any, layout: ReadOptions, needs_target: bool = True) -> None:
        self.source = open_table(source, layout)
        self.table, self.layout = table, layout = self._by_target(self.source, layout)
        self.target = layout.target or ""
        roles = {"text": True, **({} if self.target else {"target": needs_target}), "context": False}
        roles |= self._MORE_ROLES
        self.columns = {role: c for role, needed in roles.items() if (c := find_column(table, role, layout, needed))}
        self._text, self._target = self.columns["text"], self.columns.get("target")
        if "context" in self.columns and self.columns["context"].name == self._text.name:
            del self.columns["context"]  # The text's own column may be called so.
        self._say_what_is_read([role for role in ("target", "context") if role in roles.keys() - self.columns])
        # Survey tools go on with the header for some rows, and end it with one of settings.
        ends = [n for n, row in self.source.top[:3] if all(str(c)[:2] == '{"' and PRINTED_DATA.match(c) for c in row)]
        self._header_end = max(ends, default=0)

    def _by_target(self, table: Table, layout: ReadOptions) -> tuple[Table, ReadOptions]:
        if not (names := self._targets_to_add(table, layout)):
            return table, layout
        return repeated(table, dict.fromkeys(names)), replace(layout, target_column=TARGET_COLUMN)

    def _targets_to_add(self, table: Table, layout: ReadOptions) -> list[str]:
        return targets_for_every_row(table, layout)

    def _say_what_is_read(self, lacking: list[str]) -> None:
        name, own = self.table.name, len(self.source.columns)
        found = [f"{role} from {each.name!r}" for role, each in self.columns.items() if each.position < own]
        once = self.table is self.source or self.target
        logger.info(f"{name}: {', '.join(found)}" + ("." if once else ", once for each target."))
        if self.target and self.layout.target_column is None and "target" in map(plain, self.table.columns):
            logger.info(f"{name}: every row gets the target {self.target!r}; its target column is not used.")
        unflagged = [role for role in lacking if getattr(self.layout, f"{role}_column") is None]
        for column in self.source.columns:
            if (role := misspelling_of(column, unflagged)) and plain(column) != role:
                logger.warning(f"{name}: {column!r} is not read. If it is the {role}, name it with --{role}-column.")

    def fall_back_on(self, only_target: Callable[[], str | None]) -> None:
        """For a model that knows exactly one target, which then need not be named."""
        if self._target is None and not self.target:
            self.target = only_target() or ""
            find_column(self.table, "target", self.layout, needed=not self.target)

    def read(self, number: int, cells: list[Any]) -> tuple[str, str, bool]:
        """A row's text and target, and whether it is a post: no header, removed comment, number, object or list."""
        cell, target = self._text.of(cells), self.target or (self._target and self._target.of(cells))
        text, target = text_in(self.table, cell) if cell_text(cell) else "", (text_in(self.table, target) or "").strip()
        target = target if self.target or not (target in MISSING or PRINTED_DATA.fullmatch(target)) else ""
        if text is None:
            return cell_text(cell), target, False
        if self.table.escaped and "'" in (text[:1], target[:1]):
            text, target = unescape(text), unescape(target)
        text = text.strip() if without_html(text).strip() else ""
        if "…" in text and self.layout.text_column is None:
            text = in_full(text, cells)
        named = text.lower().endswith(self._text.name.strip().lower())  # Spares most rows the slow comparison.
        header = named and all(plain(a) == plain(b) for a, b in zip(cells, self.source.columns, strict=False))
        return text, target, not (header or number <= self._header_end or NO_POST.fullmatch(text))

    def context(self, cells: list[Any]) -> str:
        """The post that a row replies to; empty for a gap or a removed post."""
        if (column := self.columns.get("context")) is None:
            return ""
        context = (text_in(self.table, column.of(cells)) or "").strip()
        context = unescape(context) if self.table.escaped else context
        return "" if is_mark(context) or not without_html(context).strip() else context

    def checked(self) -> Iterator[tuple[int, list[Any], str, str, bool]]:
        """Each record and what `read` makes of it, for work that cannot go on past a damaged one."""
        for number, cells in self.table.records():
            if isinstance(cells, Unreadable):
                raise StanceError(f"{self.table.place(number)}: {cells.problem}.")
            yield number, cells, *self.read(number, cells)

    def example(self, number: int, cells: list[Any], text: str, target: str, label: int) -> Example:
        """For a post that has to be read."""
        if not target:
            raise StanceError(f"{self.table.place(number)}: {shown(text)} has no target. Fill it in, or pass --target.")
        if len(text) > MAX_CHARACTERS:
            raise StanceError(f"{self.table.place(number)}: the text has over {MAX_CHARACTERS:,} characters. Split it.")
        wording = self.layout.wording(target)
        return Example(text, wording, label, context=self.context(cells), name=target if wording != target else "")


class CodedPosts(Posts):
    """A table with labels. Once its `examples` are read, it knows its number of `rows` and their `hash`."""

    _MORE_ROLES = {"label": True, "split": False}

    def __init__(self, source: Any, layout: ReadOptions, needs_target: bool = True) -> None:
        super().__init__(source, layout, needs_target)
        self._label, self._split, self.rows, self.hash = self.columns["label"], self.columns.get("split"), 0, ""
        self._meanings = label_meanings(self.layout, self.table.label_names.get(self._label.name))
        if self._target is not None:
            self._check_paired("label" if self.layout.label_column is None else "target")

    def _by_target(self, table: Table, layout: ReadOptions) -> tuple[Table, ReadOptions]:
        if (long := by_coded_target(table, layout)) is not None:
            return long, replace(layout, target=None, target_column=TARGET_COLUMN, label_column=LABEL_COLUMN)
        if layout.target or not (names := layout.named_targets):
            return table, layout
        if find_column(table, "target", layout, needed=False):
            logger.info(f"{table.name}: each label is for its row's own target, so the rows keep theirs.")
        elif len(names) > 1:
            raise StanceError(
                f"{table.name}: one label cannot be for several targets. Give each target a column of labels that is "
                "named after it, give the file a target column, or name one --target."
            )
        elif not layout.shared:
            layout = replace(layout, target=names[0])
        return table, layout

    def _check_paired(self, role: str) -> None:
        """The label of 'Target 2' is not 'Stance 1', if there is a 'Stance 2'."""
        taken, other = self.columns[role].name, self.columns["target" if role == "label" else "label"].name
        word = re.sub(r"\d", "", plain(taken))
        twin = re.sub("target|topic|claim|stance|label", word, plain(other))
        for name in self.table.columns if getattr(self.layout, f"{role}_column") is None else []:
            if name not in (taken, other) and plain(name) == twin:
                raise StanceError(f"{self.table.name}: {other!r} may go with {name!r}. Pass --{role}-column.")

    def label(self, number: int, cells: list[Any], is_post: bool = True) -> int | None:
        if (key := label_key(self._label.of(cells))) not in self._meanings and is_post:
            own = self.table is not self.source and self._target and labels_for(self.source, self._target.of(cells))
            table, column = (self.source, own) if own else (self.table, self._label)
            raise unknown_label(table, number, column, self._meanings, self.layout)
        return self._meanings.get(key)

    def split(self, number: int, cells: list[Any]) -> str | None:
        value = "" if self._split is None else cell_text(self._split.of(cells)).strip().lower()
        split = next((name for name, words in _SPLITS.items() if re.match(f"({words})(set)?(?![a-z])", value)), None)
        if value and not split:
            raise StanceError(
                f"{self.table.place(number)}: unknown split {shown(value)}. Expected train, validation or test; "
                "to ignore the column, pass --split-column ''."
            )
        return split

    def examples(self, rows_before: int = 0) -> list[Example]:
        """The posts that have both a text and a label."""
        coded, posts, self.rows = [], [], 0
        for self.rows, (number, cells, text, target, is_post) in enumerate(self.checked(), 1):  # noqa: B020
            if (label := self.label(number, cells, is_post)) is not None and text:
                example = self.example(number, cells, text, target, label) if is_post else Example(text, target, label)
                coded.append(example._replace(row=rows_before + self.rows, split=self.split(number, cells)))
                posts += coded[-1:] if is_post else []
                if len(coded) > MAX_CODED_ROWS:
                    raise StanceError(f"{self.table.name} has over {MAX_CODED_ROWS:,} coded rows. Use a sample.")
        if not posts:
            raise StanceError(f"{self.table.name} has no row with both a text and a label. Code some rows.")
        if left_out := self.rows - len(posts):
            logger.info(f"{self.table.name}: left out {left_out:,} of {self.rows:,} rows that lack a post or a label.")
        self.hash = hash_examples(coded, rows_before)  # Of all coded rows, as in checkpoints of format 1.
        return posts


def read_coded(
    data: Any, layout: ReadOptions, only_target: str | None = None, opened: Callable[..., CodedPosts] = CodedPosts
) -> tuple[list[Example], list[str]]:
    """The coded rows of one source or several, and a hash of each source's."""
    examples: list[Example] = []
    hashes, rows = [], 0
    for source in as_sources(data):
        posts = opened(source, layout, needs_target=False)
        posts.fall_back_on(lambda: only_target)
        examples += posts.examples(rows)
        hashes.append(posts.hash)
        rows += posts.rows
    return examples, hashes


def hash_examples(examples: list[Example], rows_before: int = 0) -> str:
    """The same for the same rows in any file format."""
    digest = hashlib.sha256()
    for text, target, label, row, split, context, _ in examples:
        fields = [text.split(), target_key(target), label, row - rows_before, split, *context.split()]
        digest.update(json.dumps(fields).encode())
    return digest.hexdigest()
