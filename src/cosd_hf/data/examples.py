"""A table's rows as texts, targets and labels, checked once."""

import hashlib
import json
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ..models.errors import StanceError, shown
from ..models.labels import target_key
from .columns import ReadOptions, find_column, label_key, label_meanings, plain
from .sources import as_sources, open_table
from .table import Unreadable, cell_text

logger = logging.getLogger(__name__)
MAX_CODED_ROWS = 1_000_000
_SPLITS = {"train": "train", "val": "validation", "dev": "validation", "trial": "validation", "test": "test"}


class Example(NamedTuple):
    """`row` counts the data rows from 1, through all the tables that were read together."""

    text: str
    target: str
    label: int
    row: int = 0
    split: str | None = None


class Posts:
    """A table whose text and target have been found. It reads no label."""

    def __init__(self, source: Any, layout: ReadOptions, needs_target: bool = True) -> None:
        self.table = table = open_table(source, layout)
        self.layout = layout = replace(layout, **{k: v for k, v in table.hints.items() if getattr(layout, k) is None})
        self._text = self.column("text")
        self._target = None if layout.target else self.column("target", needs_target)
        self.target = layout.target or ""
        if self.target and layout.target_column is None and "target" in map(plain, table.columns):
            logger.info(f"{table.name}: every row gets the target {self.target!r}; its target column is not used.")

    def column(self, role: str, needed: bool = True) -> Any:
        """Its index, or `None` if there is none and it is not `needed`."""
        return find_column(self.table.name, self.table.columns, role, self.layout, needed)

    def fall_back_on(self, only_target: Callable[[], str | None]) -> None:
        """For a model that knows exactly one target, which then need not be named."""
        if self._target is None and not self.target:
            self.target = only_target() or ""
            self.column("target", needed=not self.target)

    def pair(self, cells: list[Any]) -> tuple[str, str]:
        target = self.target if self._target is None else cell_text(cells[self._target]).strip()
        return cell_text(cells[self._text]).strip(), target

    def checked(self) -> Iterator[tuple[int, list[Any]]]:
        """The records, for work that cannot go on past a damaged one."""
        for number, cells in self.table.records():
            if isinstance(cells, Unreadable):
                raise StanceError(f"{self.table.place(number)}: {cells.problem}.")
            yield number, cells

    def required_pair(self, number: int, cells: list[Any]) -> tuple[str, str]:
        text, target = self.pair(cells)
        if text and not target:
            raise StanceError(f"{self.table.place(number)}: {shown(text)} has no target. Fill it in, or pass --target.")
        return text, target


class CodedPosts(Posts):
    """A table with labels."""

    def __init__(self, source: Any, layout: ReadOptions, needs_target: bool = True) -> None:
        super().__init__(source, layout, needs_target)
        self._label = self.column("label")
        self._split = self.column("split", needed=False)
        self._meanings = label_meanings(layout.labels)
        self._own_names = self.table.label_names.get(self.table.columns[self._label], {})
        self.rows = 0

    def label(self, number: int, cells: list[Any]) -> int | None:
        value = cell_text(cells[self._label])
        key = label_key(value)
        if key not in self._meanings:
            key = label_key(self._own_names.get(key, key))
        if key in self._meanings:
            return self._meanings[key]
        if re.fullmatch(r"-?\d+", key):
            advice = "Corpora number stances differently, so say what yours mean: --labels 0=against,1=favor,2=none."
        else:
            advice = f"Expected favor, against, none or a blank. Mend it, or map it: --labels '{value:.40}=none'."
        raise StanceError(f"{self.table.place(number)}: unknown stance {shown(value)}. {advice}")

    def split(self, number: int, cells: list[Any]) -> str | None:
        value = "" if self._split is None else cell_text(cells[self._split]).strip().lower()
        split = next((split for start, split in _SPLITS.items() if value.startswith(start)), None)
        if value and not split:
            raise StanceError(
                f"{self.table.place(number)}: unknown split {shown(value)}. Expected train, validation or test; "
                "to ignore the column, pass --split-column ''."
            )
        return split

    def examples(self, rows_before: int = 0) -> list[Example]:
        """The rows that have both a text and a label."""
        examples, self.rows = [], 0
        for self.rows, (number, cells) in enumerate(self.checked(), 1):  # noqa: B020
            if (label := self.label(number, cells)) is not None:
                text, target = self.required_pair(number, cells)
                if text:
                    examples.append(Example(text, target, label, rows_before + self.rows, self.split(number, cells)))
                if len(examples) > MAX_CODED_ROWS:
                    raise StanceError(f"{self.table.name} has over {MAX_CODED_ROWS:,} coded rows. Use a sample.")
        if not examples:
            raise StanceError(f"{self.table.name} has no row with both a text and a label. Code some rows.")
        if left_out := self.rows - len(examples):
            logger.info(f"{self.table.name}: left out {left_out:,} of {self.rows:,} rows for a blank text or label.")
        return examples


def read_coded(data: Any, layout: ReadOptions, only_target: str | None = None) -> tuple[list[Example], list[str]]:
    """The coded rows of one source or several, and a hash of each source's."""
    examples: list[Example] = []
    hashes, rows = [], 0
    for source in as_sources(data):
        posts = CodedPosts(source, layout, needs_target=False)
        posts.fall_back_on(lambda: only_target)
        own = posts.examples(rows)
        examples += own
        hashes.append(hash_examples(own, rows))
        rows += posts.rows
    return examples, hashes


def hash_examples(examples: list[Example], rows_before: int = 0) -> str:
    """The same for the same rows in any file format."""
    digest = hashlib.sha256()
    for text, target, label, row, split in examples:
        digest.update(json.dumps([text.split(), target_key(target), label, row - rows_before, split]).encode())
    return digest.hexdigest()
