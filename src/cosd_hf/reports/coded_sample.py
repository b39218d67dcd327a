"""The rows of `shares --coded`, each placed in its cell of the predictions."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..data.examples import CodedPosts
from ..models.errors import StanceError, shown
from .marks import DISPUTED, INFORMATIVE, REMAINDER, marks_in, witness_of, witnesses_in
from .population import CellReader, Population, Post
from .predictions import Predictions, margins, prediction_column
from .training_rows import copy_key

_FALSE_ALARM = 1e-6
_MAX_UNCODED = 0.1  # Of the rows that a remainder was drawn without. Coders skip a few.
_DRAW_ONE = "Train on such rows, and correct the shares with a random sample: cosd sample draws one."
_NOT_RANDOM = {
    INFORMATIVE: f"this row was chosen by --strategy informative, so it is not from a random sample. {_DRAW_ONE}",
    DISPUTED: "this is one of the rows that coders disagreed on, which are not a random sample. Settle them in the "
    "sheet of cosd agree --all-rows, and pass that.",
    REMAINDER: "this sample was drawn without the rows of --exclude, which were not random, so it is a random sample "
    "of the other rows only. Pass those files, coded, as --examples.",
}


class CodedRow(NamedTuple):
    """`twin` is the row of the predictions that it stands for, where that was looked for."""

    label: int
    probabilities: Any
    twin: int | None


class _Read(NamedTuple):
    place: str
    post: Post
    label: int
    cell: int | None
    probabilities: Any
    author: Any


class CodedSample:
    """What a coded file lacks, predictions or groups, comes from the same post in the population.

    Attributes:
        matches: For each coded post, the rows of the population that have it. The caller fills these in.
        trained: How many rows were left out because the model was trained on them.
        blank: How many have no label.
    """

    def __init__(self, files: Sequence[CodedPosts], population: Population) -> None:
        self.population, self.trained, self.blank = population, 0, 0
        self.matches: dict[Post, list[int]] = {}
        self._rows: list[_Read] = []
        self._name = " and ".join(posts.table.name for posts in files)
        for posts in files:
            self._read(posts)
        if files and not self._rows:
            which = "that the model was not trained on" if self.trained else "with a label"
            which += " for this --target" * bool(population.chosen.column)
            raise StanceError(f"{self._name} has no row {which}. Draw a sample with cosd sample, and code it.")

    def _read(self, posts: CodedPosts) -> None:
        table, population = posts.table, self.population
        layout = posts.layout if population.reader.names_targets else replace(posts.layout, target_column="")
        reader = CellReader(table, layout, population.grouping, needs_text=True)
        column = None if population.authors else prediction_column(table)
        own = column and Predictions(table, column, posts.layout)
        if own and reader.missing:
            raise StanceError(f"{table.name} lacks the column {reader.missing[0]!r}. Add it.")
        witnesses = []
        for number, cells, _, _, is_post in posts.checked():
            witnesses += witnesses_in(cells)
            if not is_post or not population.chosen.has(reader.target(cells)):
                continue
            label, post, prediction = posts.label(number, cells), reader.post(cells), own and own.of(number, cells)
            if label is None or not post[0] or (own and not prediction):
                self.blank += label is None
                continue
            if copy_key(*post) in population.trained:
                self.trained += 1
                continue
            for mark in sorted(marks_in(cells) - ({REMAINDER} if population.trained else set())):
                raise StanceError(f"{table.place(number)}: {_NOT_RANDOM[mark]}")
            cell = None if reader.missing else population.cell_id(reader.cell(cells), table, number)
            author = reader.author and reader.author.of(cells)
            self._rows.append(_Read(table.place(number), post, label, cell, prediction and prediction[1], author))
            if not own:
                self.matches[post] = []
        if witnesses:
            self._check_excluded(table.name, witnesses)

    def _check_excluded(self, name: str, witnesses: list[str]) -> None:
        """A remainder says nothing about the excluded rows, so their own labels must."""
        known = {witness_of(text) for text, _ in self.population.trained}
        if (lacking := np.mean([each not in known for each in witnesses])) > _MAX_UNCODED:
            raise StanceError(
                f"{name} was drawn without the rows of --exclude, and --examples lacks about {lacking:.0%} of them. "
                "Pass all those files as --examples, coded, and with their texts as they are in the predictions."
            )

    def by_cell(self) -> dict[int, list[CodedRow]]:
        population, random = self.population, np.random.default_rng(0)
        found: dict[int, list[CodedRow]] = defaultdict(list)
        sizes = np.bincount(population.cell_of_row[population.known < 0], minlength=len(population.cells))
        repeats = Counter(row.post for row in self._rows)
        free = {post: np.array(rows, int) for post, rows in self.matches.items()}
        for place, post, label, cell, probabilities, author in self._rows:
            rows, twin = self.matches.get(post, []), None
            cells = set(population.cell_of_row[rows].tolist()) if cell is None else {int(population.settled_id[cell])}
            if len(cells) > 1:
                raise StanceError(f"{place}: this post stands in several groups or periods. Add those columns.")
            if rows and repeats[post] > len(rows):
                raise StanceError(f"{place}: this post is coded more often than it occurs. Keep one row for each.")
            if rows and population.authors:
                twin = self._twin(free[post], min(cells), author, random)
                free[post] = free[post][free[post] != twin]
            is_known = twin is not None if population.authors else rows or probabilities
            if not is_known or len(found[min(cells)]) >= sizes[min(cells)]:
                raise StanceError(
                    f"{place}: {shown(post[0])} is not among the predictions for its target, group and period. "
                    "Code a sample of that file: cosd sample draws one."
                    + " If saving turned letters into '?', restore the texts and save as .xlsx."
                    * ("?" in post[0])
                )
            found[min(cells)].append(CodedRow(label, probabilities or population.probabilities[rows[0]], twin))
        self._refuse_doubtful(found)
        return found

    def _twin(self, copies: np.ndarray, cell: int, author: Any, random: np.random.Generator) -> int | None:
        """The copy by that author. If a spreadsheet has spoilt the id, any copy is as likely as another."""
        authors = self.population.authors
        assert authors is not None
        copies = copies[self.population.cell_of_row[copies] == cell]
        own = copies[np.asarray(authors.of_row)[copies] == authors.id_of(author)] if author is not None else []
        return int(random.choice(own if len(own) else copies)) if len(copies) else None

    def _refuse_doubtful(self, found: dict[int, list[CodedRow]]) -> None:
        """Catches an informative sample that has lost its marks. By Hoeffding's bound, a random one passes."""
        population = self.population
        eligible = population.known < 0
        cell_of_row = population.cell_of_row[eligible]
        usual = np.bincount(cell_of_row, margins(population.probabilities)[eligible]) / np.bincount(cell_of_row).clip(1)
        cells, probabilities = zip(*((c, row.probabilities) for c, rows in found.items() for row in rows), strict=True)
        if (usual[list(cells)] - margins(np.array(probabilities))).sum() > math.sqrt(
            len(cells) * -math.log(_FALSE_ALARM) / 2
        ):
            raise StanceError(
                f"{self._name} is not a random sample: the model is far less sure of its rows than of the others, as "
                f"with --strategy informative. {_DRAW_ONE}"
            )
