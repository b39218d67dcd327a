"""The rows of `sample --exclude`, and which rows of the predictions they are."""

import logging
import re
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.columns import columns_named
from ..data.sources import as_sources, open_table
from ..data.table import Table, cell_text, unescape
from ..models.errors import shown
from .marks import DISPUTED, INFORMATIVE, marks_in, witness_of
from .originals import original_texts
from .population import CellReader, Grouping, Population, Post
from .training_rows import copy_key

logger = logging.getLogger(__name__)
ROW_COLUMN = "sample_row"
ANY_TARGET = ""  # For the rows of a file that names none.


class Exclusions:
    """Show it each row of the population with `see`, then ask for the `rows` to leave out.

    An earlier random sample takes away its own rows, and not their copies: without the retweets of a coded post, the
    next sample would no longer be a random one. Other rows take their copies along, as training rows do.

    Attributes:
        last_number: The highest `sample_row` so far.
    """

    def __init__(self, sources: Any, population: Population) -> None:
        self._population, self.last_number = population, 0
        self._drawn: dict[Post, set[int]] = defaultdict(set)  # By number, so that two coders' sheets count once.
        self._picked: set[Post] = set()
        self._cells: dict[Post, set[tuple[str, str]]] = defaultdict(set)
        self._copies: dict[Post, list[tuple[int, int]]] = defaultdict(list)
        layout = replace(population.layout, shared=True, target=None)
        for source in [] if sources is None else as_sources(sources):
            table = open_table(source, layout)
            self._read(CellReader(table, layout, Grouping(), needs_text=True))

    def _read(self, reader: CellReader) -> None:
        table, has_targets = reader.table, reader.names_targets and self._population.reader.names_targets
        numbers = columns_named(table, ROW_COLUMN)
        originals = original_texts(reader, self._population)
        for line, cells in table.records():
            text, target = reader.post(cells)
            post = copy_key(originals.get(line, text), target if has_targets else ANY_TARGET)
            number = numbers and re.search(r"\d{1,9}", cell_text(numbers[0].of(cells)))
            self.last_number = max(self.last_number, int(number[0]) if number else 0)
            if has_targets and not self._population.chosen.has(target):
                continue
            self._cells[post] |= _named(table, cells)
            if number and not marks_in(cells) & {INFORMATIVE, DISPUTED}:
                self._drawn[post].add(int(number[0]))
            else:
                self._picked.add(post)

    def see(self, row: int, cells: list[Any]) -> None:
        if self._cells:
            text, target = copy_key(*self._population.reader.post(cells))
            for post in {(text, target), (text, ANY_TARGET)} & self._cells.keys():
                self._copies[post].append((row, len(_named(self._population.table, cells) & self._cells[post])))

    def rows(self, random: np.random.Generator) -> tuple[list[int], list[int]]:
        """Those that were drawn at random, and those that were not. Of a post's copies, the likest were drawn."""
        drawn, picked = [], []
        for post, copies in self._copies.items():
            if post in self._picked:
                picked += [row for row, _ in copies]
            else:
                likeness = Counter(dict(copies[index] for index in random.permutation(len(copies))))
                drawn += [row for row, _ in likeness.most_common(len(self._drawn[post]))]
        if self._cells:
            logger.info(f"--exclude matches {len({*drawn, *picked}):,} rows of {self._population.table.name}.")
        if absent := [text for text, target in self._cells if text and (text, target) not in self._copies]:
            logger.warning(
                f"{len(absent):,} posts of --exclude, such as {shown(absent[0])}, are not among the predictions for "
                "their target. If their texts were changed, they may be drawn again; --id-column finds them by id."
            )
        return drawn, picked

    def witnesses(self, rows: list[int]) -> list[str]:
        """One for each of these excluded rows."""
        texts = {row: text for (text, _), copies in self._copies.items() for row, _ in copies}
        return [witness_of(texts[row]) for row in rows]

    def posts(self, targets: set[str]) -> list[Post]:
        """Those on these targets."""
        return [(text, t) for text, own in self._cells for t in (targets if own == ANY_TARGET else targets & {own})]


def _named(table: Table, cells: list[Any]) -> set[tuple[str, str]]:
    return {(name, unescape(cell_text(cell))) for name, cell in zip(table.columns, cells, strict=False)}
