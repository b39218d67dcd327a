"""`cosd sample`: a random sample to code, for `cosd shares --coded`."""

from pathlib import Path
from typing import Any, Unpack

import numpy as np

from ..data.columns import NAMES, Classes, LabelMap, ReadKeywords, columns_named, plain
from ..data.paths import nested_columns, own_columns
from ..data.sources import as_sources
from ..data.table import Table
from ..data.writers import Output
from ..labeling.options import read_options
from ..labeling.records import added_columns
from ..loading import ModelSource
from ..models.errors import StanceError
from .population import Grouping, Population
from .predictions import PREDICTION_NAMES, holds_labels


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
    model: ModelSource = None,
    overwrite: bool = False,
    target: str | None = None,
    text_column: str | None = None,
    target_column: str | None = None,
    label_column: str | None = None,
    prediction_column: str | None = None,
    labels: LabelMap = None,
    classes: Classes = None,
    **read: Unpack[ReadKeywords],
) -> int:
    """Write `size` rows with an empty `stance` column and without the model's answers. Returns how many there are.

    Each target, group and period gets its proportional part. Every row is equally likely to be drawn, so the sample
    serves for any grouping later.

    ```python
    cosd_hf.draw_sample("labelled.csv", "sample.xlsx", size=300, date_column="date", examples="train.csv")
    ```

    Args:
        examples: The model's training files, whose rows are not drawn.
        model: The model that predicted. It checks `examples`, and knows a whole training file without them.
    """
    if size < 1 or seed < 0:
        raise StanceError(f"--size {size} must be at least 1, and --seed {seed} at least 0.")
    columns = {"text_column": text_column, "target_column": target_column, "label_column": label_column}
    layout = read_options(target=target, labels=labels, classes=classes, **columns, **read)
    grouping = Grouping(by, date_column, period, date_order)
    with Output(output, overwrite, [predictions, model, *as_sources(examples)], layout.escape) as destination:
        population = Population(predictions, layout, grouping, model, prediction_column)
        population.prepare(examples, [], needs_text=True)
        table, kept, rows = population.table, _shown_columns(population), _draw(population, size, seed)
        # The numbers come first, so that the mark which Excel needs in a CSV changes no name that a script looks for.
        rows = [[number, *(cells[index] for index in kept)] for number, cells in enumerate(rows, 1)]
        sample = Table(table.name, ["sample_row", *(table.columns[i] for i in kept)], lambda: enumerate(rows, 1))
        sample.schema = table.schema and _schema_of(table.schema, kept)
        destination.check_fits(sample, 1)
        destination.write(sample, sample.columns, {"stance": str}, ([*row, None] for row in rows), output is not None)
    return len(rows)


def _schema_of(schema: Any, kept: list[int]) -> Any:
    import pyarrow as pa

    notes = {key: note for key, note in (schema.metadata or {}).items() if key == b"huggingface"}
    return pa.schema([("sample_row", pa.int64()), *map(schema.field, kept)], notes)


def _draw(population: Population, size: int, seed: int) -> list[list[Any]]:
    for _ in population.scan():
        pass
    population.settle()
    random = np.random.default_rng(seed)
    eligible = random.permutation(np.flatnonzero(population.known < 0))
    if not len(eligible):
        raise StanceError("The model was trained on every row, so there is none left to draw. Label other posts.")
    eligible = eligible[np.argsort(population.cell_of_row[eligible], kind="stable")]
    size = min(size, len(eligible))
    chosen = set(eligible[((np.arange(size) + random.random()) * len(eligible) / size).astype(int)].tolist())
    labelled = (cells for number, cells in population.table.records() if population.predictions.of(number, cells))
    rows = [cells for row, cells in enumerate(labelled) if row in chosen]
    return [rows[index] for index in random.permutation(size)]  # A half-coded sample is still a random one.


def _shown_columns(population: Population) -> list[int]:
    """The coder must see no answer: not the model's, nor a column that is named like labels or is full of them."""
    table, layout = population.table, population.layout
    names = {*map(plain, added_columns(population.classes)), *PREDICTION_NAMES, *" ".join(NAMES["label"]).split()}
    answers = [
        population.predictions.column,
        *(columns_named(table, layout.label_column) if layout.label_column else []),
    ]
    for column in (*own_columns(table), *nested_columns(table)):
        name = plain(column.name)
        if (name.removeprefix("input") in names and name != "inputstatus") or holds_labels(table, column, layout, 0.8):
            answers.append(column)
    hidden = {each.position for each in answers} - {each.position for each in population.reader.columns}
    return [index for index, name in enumerate(table.columns) if index not in hidden and name != "sample_row"]
