"""`cosd sample`: a random sample to code, for `cosd shares --coded`."""

from pathlib import Path
from typing import Any

import numpy as np

from ..data.columns import ReadOptions, plain
from ..data.sources import as_sources
from ..data.table import Table
from ..data.writers import Output
from ..labeling.verdicts import ADDED_COLUMNS
from ..models.errors import StanceError
from .population import Grouping, Population


def draw_sample(
    predictions: Any,
    output: str | Path | None = None,
    *,
    size: int = 300,
    seed: int = 0,
    by: str | list[str] | None = None,
    date_column: str | None = None,
    period: str | None = None,
    date_order: str | None = None,
    examples: Any = None,
    overwrite: bool = False,
    **layout: Any,
) -> int:
    """Write `size` rows with an empty `stance` column and without the model's answers. Returns how many there are.

    Each target, group and period gets its proportional part. Every row is equally likely to be drawn, so the sample
    serves for any grouping later.
    """
    if size < 1 or seed < 0:
        raise StanceError(f"--size {size} must be at least 1, and --seed {seed} at least 0.")
    how = ReadOptions(**layout)
    destination = Output(output, overwrite, [predictions, *as_sources(examples)], how.escape)
    population = Population(predictions, how, Grouping(by, date_column, period, date_order), examples, needs_text=True)
    for _ in population.scan():
        pass
    population.settle()
    random = np.random.default_rng(seed)
    eligible = random.permutation(np.flatnonzero(population.known < 0))
    if not len(eligible):
        raise StanceError("The model was trained on every row, so there is none left to draw.")
    eligible = eligible[np.argsort(population.cell_of_row[eligible], kind="stable")]
    size = min(size, len(eligible))
    chosen = set(eligible[((np.arange(size) + random.random()) * len(eligible) / size).astype(int)].tolist())
    table = population.table
    # The coder must see no answer: neither the model's nor that of a label column in the input.
    hidden = {*map(plain, ADDED_COLUMNS), *(name for tier in ReadOptions().tiers("label") for name in tier)}
    kept = [index for index, name in enumerate(table.columns) if plain(name).removeprefix("input") not in hidden]
    labelled = (cells for number, cells in table.records() if population.predictions.of(number, cells))
    rows = [[cells[index] for index in kept] for row, cells in enumerate(labelled) if row in chosen]
    rows = [rows[index] for index in random.permutation(size)]  # A half-coded sample is still a random one.
    sample = Table(table.name, [table.columns[index] for index in kept], lambda: enumerate(rows, 1))
    destination.check_fits(sample)
    destination.write(sample, sample.columns, {"stance": str}, ([*row, None] for row in rows))
    return size
