"""`cosd sample`: rows to code, at random for `cosd shares --coded` or chosen for `cosd train`."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from ..data.columns import NAMES, Classes, LabelMap, ReadKeywords, Targets, columns_named, plain
from ..data.paths import nested_columns, own_columns
from ..data.sources import as_sources
from ..data.table import Table
from ..data.targets import label_column_names
from ..data.writers import Output
from ..labeling.options import read_options
from ..labeling.records import added_columns
from ..loading import ModelSource
from ..models.errors import StanceError
from .exclusions import ROW_COLUMN, Exclusions
from .marks import INFORMATIVE, REMAINDER, marked
from .population import Grouping, Population
from .predictions import PREDICTION_NAMES, holds_labels

POOL, MAX_INFORMATIVE = 20_000, 10_000  # The rows that an informative sample is chosen from, and its size.
_STANCE = re.compile(r"(?<![a-z])stance(?![a-z])", re.IGNORECASE)  # As in "stance_wind", but not "distance".


def draw_sample(
    predictions: Any,
    output: str | Path | None = None,
    *,
    strategy: str = "random",
    exclude: Any = None,
    size: int = 300,
    seed: int = 0,
    by: str | list[str] | None = None,
    date_column: str | None = None,
    period: str | None = None,
    date_order: str | None = None,
    examples: Any = None,
    model: ModelSource = None,
    overwrite: bool = False,
    target: Targets = None,
    text_column: str | None = None,
    target_column: str | None = None,
    label_column: str | None = None,
    prediction_column: str | None = None,
    labels: LabelMap = None,
    classes: Classes = None,
    **read: Unpack[ReadKeywords],
) -> int:
    """Write `size` rows with an empty `stance` column and without the model's answers. Returns how many there are.

    In a random sample, each target, group and period gets its proportional part. Every row is equally likely to be
    drawn, so the sample serves for any grouping later.

    ```python
    cosd_hf.draw_sample("labelled.csv", "sample.xlsx", size=300, date_column="date", examples="train.csv")
    ```

    Args:
        strategy: `"informative"` chooses rows to train on: doubtful, varied, and from each target in turn.
        exclude: Earlier samples or coded files, whose rows are not drawn.
        examples: The model's training files, whose rows are not drawn.
        model: The model that predicted. It checks `examples`, and knows a whole training file without them.
    """
    if size < 1 or seed < 0:
        raise StanceError(f"--size {size} must be at least 1, and --seed {seed} at least 0.")
    if strategy not in ("random", INFORMATIVE):
        raise StanceError(f"--strategy is {strategy!r}. Choose random or informative.")
    if strategy == INFORMATIVE and size > MAX_INFORMATIVE:
        raise StanceError(f"--size {size}: an informative sample has at most {MAX_INFORMATIVE:,} rows. Draw in rounds.")
    columns = {"text_column": text_column, "target_column": target_column, "label_column": label_column}
    layout = read_options(target=target, labels=labels, classes=classes, **columns, **read)
    grouping = Grouping(by, date_column, period, date_order)
    inputs = [predictions, model, read.get("targets"), *as_sources(examples), *as_sources(exclude)]
    with Output(output, overwrite, inputs, layout.escape) as destination:
        population = Population(predictions, layout, grouping, model, prediction_column)
        population.prepare(examples, [], needs_text=True)
        if strategy == INFORMATIVE and not population.predictions.has_probabilities:
            raise StanceError(
                f"{population.table.name} has no probabilities, which --strategy informative needs. Label the "
                "posts with cosd predict."
            )
        exclusions = Exclusions(exclude, population)
        rows, mark, witnesses = _draw(population, exclusions, strategy, size, seed)
        table, kept = population.table, _shown_columns(population)
        # The numbers come first, so that the mark which Excel needs in a CSV changes no name that a script looks for.
        rows = [
            [marked(mark, n, witness), *(cells[i] for i in kept)]
            for n, (cells, witness) in enumerate(zip(rows, cycle(witnesses or [""])), exclusions.last_number + 1)
        ]
        sample = Table(table.name, [ROW_COLUMN, *(table.columns[i] for i in kept)], lambda: enumerate(rows, 1))
        sample.schema = table.schema and _schema_of(table.schema, kept, mark)
        destination.check_fits(sample, 1)
        destination.write(sample, sample.columns, {"stance": str}, ([*row, None] for row in rows), output is not None)
    return len(rows)


def _schema_of(schema: Any, kept: list[int], mark: str | None) -> Any:
    import pyarrow as pa

    notes = {key: note for key, note in (schema.metadata or {}).items() if key == b"huggingface"}
    return pa.schema([(ROW_COLUMN, pa.string() if mark else pa.int64()), *map(schema.field, kept)], notes)


def _draw(
    population: Population, exclusions: Exclusions, strategy: str, size: int, seed: int
) -> tuple[list[list[Any]], str | None, list[str]]:
    """The rows, their mark if they are not a random sample of all, and a remainder's witnesses."""
    for row, cells in population.scan():
        exclusions.see(row, cells)
    population.settle()
    random = np.random.default_rng([seed, exclusions.last_number] if exclusions.last_number else seed)
    drawn, picked = exclusions.rows(random)
    is_free = population.known < 0
    withheld = [row for row in picked if is_free[row] and strategy != INFORMATIVE]
    mark = REMAINDER if withheld else None
    is_free[drawn + picked] = False
    eligible = random.permutation(np.flatnonzero(is_free))
    if not len(eligible):
        raise StanceError("Every row is a training row or excluded, so there is none left to draw. Label other posts.")
    if strategy == INFORMATIVE:
        chosen, mark = _informative(population, exclusions, eligible, size, seed), INFORMATIVE
    else:
        eligible = eligible[np.argsort(population.cell_of_row[eligible], kind="stable")]
        size = min(size, len(eligible))
        chosen = eligible[((np.arange(size) + random.random()) * len(eligible) / size).astype(int)].tolist()
    rows = list(_cells_of(population, chosen))
    # A half-coded sample is still a random one, and the order gives no answer away.
    rows = [rows[index] for index in random.permutation(len(rows))]
    return rows, mark, exclusions.witnesses(random.permutation(withheld)[: len(rows)].tolist())


def _informative(
    population: Population, exclusions: Exclusions, eligible: np.ndarray, size: int, seed: int
) -> list[int]:
    """Chosen from a pool, which the targets fill in equal parts from their shuffled `eligible` rows."""
    from .informative import choose_informative

    queues = defaultdict(list)
    for row, cell in zip(eligible.tolist(), population.cell_of_row[eligible].tolist(), strict=True):
        queues[population.cells[cell][0]].append(row)
    turns = ((turn, row) for rows in queues.values() for turn, row in enumerate(rows))
    pool = sorted(row for _, row in heapq.nsmallest(POOL, turns))
    posts = list(map(population.reader.post, _cells_of(population, pool)))
    coded = [*exclusions.posts({target for _, target in posts}), *population.trained][:POOL]
    chosen = choose_informative(posts, population.probabilities[pool], size, seed, coded)
    if not chosen:
        raise StanceError("Every row is a near-copy of a coded one, so there is none left to draw. Label other posts.")
    return [pool[place] for place in chosen]


def _cells_of(population: Population, rows: list[int]) -> Iterator[list[Any]]:
    """In the file's order."""
    labelled = (cells for number, cells in population.records() if population.predictions.of(number, cells))
    wanted = set(rows)
    return (cells for row, cells in enumerate(labelled) if row in wanted)


def _shown_columns(population: Population) -> list[int]:
    """The coder must see no answer: not the model's, nor a column full of labels, or named like them or a target."""
    table, layout = population.table, population.layout
    names = {*map(plain, added_columns(population.classes)), *PREDICTION_NAMES, *" ".join(NAMES["label"]).split()}
    targets = {*(target for target, _, _ in population.cells), *population.chosen.found, *layout.named_targets}
    names.update(name for target in targets - {""} for name in label_column_names(target))
    answers = [
        population.predictions.column,
        *(columns_named(table, layout.label_column) if layout.label_column else []),
    ]
    for column in (*own_columns(table), *nested_columns(table)):
        name = plain(column.name)
        is_named = name != "inputstatus" and not names.isdisjoint((name, name.removeprefix("input")))
        if is_named or _STANCE.search(column.name) or holds_labels(table, column, layout, 0.8):
            answers.append(column)
    hidden = {each.position for each in answers} - {each.position for each in population.reader.columns}
    return [index for index, name in enumerate(table.columns) if index not in hidden and name != ROW_COLUMN]
