"""A table's rows as texts, targets and labels, checked once."""

import hashlib
import json
import logging
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..models.errors import StanceError, shown
from ..models.inputs import Query
from ..models.labels import target_key
from ..models.words import without_html
from .columns import PRINTED_DATA, ReadOptions, find_column, plain
from .meanings import label_key, label_meanings, unknown_label
from .paths import in_full, text_in
from .sources import as_sources, open_table
from .table import MISSING, Unreadable, cell_text, unescape

logger = logging.getLogger(__name__)
MAX_CODED_ROWS = 1_000_000
_SPLITS = {"train": "train(ing)?", "validation": "val(id(ation)?)?|dev(elopment)?|trial", "test": "test(ing)?"}
_GONE = r"[\[<]\s*(\w+ )?(deleted|removed|unavailable|omitted)( by [^\]]+)?\s*[\]>]"
_NO_POST = re.compile(rf"(?is){_GONE}|#(N/A|NAME\?|(VALUE|REF|NUM|DIV/0)!)|\\N|{PRINTED_DATA.pattern}")


class Example(NamedTuple):
    """`label` indexes the label set. `row` counts the data rows from 1, through all the tables read together."""

    text: str
    target: str
    label: int
    row: int = 0
    split: str | None = None
    context: str = ""

    @property
    def query(self) -> Query:
        return Query(self.text, self.target, self.context)


class Posts:
    """A table whose text and target have been found. It reads no label. `columns` has those found, by role."""

    _MORE_ROLES: dict[str, bool] = {}  # And whether each is needed.

    def __init__(self, source: Any, layout: ReadOptions, needs_target: bool = True) -> None:
        self.table = table = open_table(source, layout)
        self.layout, self.target = layout, layout.target or ""
        roles = {"text": True, **({} if self.target else {"target": needs_target}), **self._MORE_ROLES}
        self.columns = {role: c for role, needed in roles.items() if (c := find_column(table, role, layout, needed))}
        logger.info(f"{table.name}: " + ", ".join(f"{role} from {c.name!r}" for role, c in self.columns.items()) + ".")
        if self.target and layout.target_column is None and "target" in map(plain, table.columns):
            logger.info(f"{table.name}: every row gets the target {self.target!r}; its target column is not used.")
        self._text, self._target = self.columns["text"], self.columns.get("target")
        # Survey tools go on with the header for some rows, and end it with one of settings.
        ends = [n for n, row in table.top[:3] if all(str(c)[:2] == '{"' and PRINTED_DATA.match(c) for c in row)]
        self._header_end = max(ends, default=0)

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
        header = named and [*map(plain, cells)] == [*map(plain, self.table.columns)]
        return text, target, not (header or number <= self._header_end or _NO_POST.fullmatch(text))

    def checked(self) -> Iterator[tuple[int, list[Any], str, str, bool]]:
        """Each record and what `read` makes of it, for work that cannot go on past a damaged one."""
        for number, cells in self.table.records():
            if isinstance(cells, Unreadable):
                raise StanceError(f"{self.table.place(number)}: {cells.problem}.")
            yield number, cells, *self.read(number, cells)

    def required(self, number: int, text: str, target: str) -> str:
        if not target:
            raise StanceError(f"{self.table.place(number)}: {shown(text)} has no target. Fill it in, or pass --target.")
        return target


class CodedPosts(Posts):
    """A table with labels. Once its `examples` are read, it knows its number of `rows` and their `hash`."""

    _MORE_ROLES = {"label": True, "split": False}

    def __init__(self, source: Any, layout: ReadOptions, needs_target: bool = True) -> None:
        super().__init__(source, layout, needs_target)
        self._label, self._split, self.rows, self.hash = self.columns["label"], self.columns.get("split"), 0, ""
        self._meanings = label_meanings(layout, self.table.label_names.get(self._label.name))
        if self._target is not None:
            self._check_paired("label" if layout.label_column is None else "target")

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
            raise unknown_label(self.table, number, self._label, self._meanings, self.layout)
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
                target = self.required(number, text, target) if is_post else target
                coded.append(Example(text, target, label, rows_before + self.rows, self.split(number, cells)))
                posts += coded[-1:] if is_post else []
                if len(coded) > MAX_CODED_ROWS:
                    raise StanceError(f"{self.table.name} has over {MAX_CODED_ROWS:,} coded rows. Use a sample.")
        if not posts:
            raise StanceError(f"{self.table.name} has no row with both a text and a label. Code some rows.")
        if left_out := self.rows - len(posts):
            logger.info(f"{self.table.name}: left out {left_out:,} of {self.rows:,} rows that lack a post or a label.")
        self.hash = hash_examples(coded, rows_before)  # Of all coded rows, as in checkpoints of format 1.
        return posts


def read_coded(data: Any, layout: ReadOptions, only_target: str | None = None) -> tuple[list[Example], list[str]]:
    """The coded rows of one source or several, and a hash of each source's."""
    examples: list[Example] = []
    hashes, rows = [], 0
    for source in as_sources(data):
        posts = CodedPosts(source, layout, needs_target=False)
        posts.fall_back_on(lambda: only_target)
        examples += posts.examples(rows)
        hashes.append(posts.hash)
        rows += posts.rows
    return examples, hashes


def hash_examples(examples: list[Example], rows_before: int = 0) -> str:
    """The same for the same rows in any file format."""
    digest = hashlib.sha256()
    for text, target, label, row, split, context in examples:
        fields = [text.split(), target_key(target), label, row - rows_before, split, *context.split()]
        digest.update(json.dumps(fields).encode())
    return digest.hexdigest()
