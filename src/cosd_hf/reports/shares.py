"""`cosd shares`: how much of a corpus falls in each class."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from ..data.columns import Classes, LabelMap, ReadKeywords
from ..data.examples import CodedPosts
from ..data.sources import as_sources
from ..data.table import Table
from ..data.writers import Output
from ..labeling.options import read_options
from ..loading import ModelSource
from ..metrics.corrected_shares import Estimate, coded_only, corrected
from ..models.errors import StanceError, shown
from ..models.explanations import aligned
from ..outputs import NewFile
from .population import CellReader, Grouping, Population, Post
from .predictions import Predictions
from .predictions import prediction_column as predictions_in
from .training_rows import copy_key


@dataclass
class Shares:
    """`rows` has one dict for each target, group, period and stance."""

    corrected: bool
    rows: list[dict[str, Any]]
    notes: list[str] = field(default_factory=list)

    def plot(self) -> Any:
        from .plots import plot_shares

        return plot_shares(self.rows, self.corrected)

    def __str__(self) -> str:
        def percent(row: dict[str, Any], *names: str) -> str:
            value, *limits = ("-" if row[name] is None else f"{100 * row[name]:.1f}" for name in names)
            return f"{value:>5}" + (f" ({'-'.join(limits)})" if limits else "")

        keys = [name for name in ("target", "group", "period", "rows", "unsure", "coded_rows") if name in self.rows[0]]
        columns = {"raw %" if self.corrected else "uncorrected %": ["raw"]}
        if self.corrected:
            columns["corrected % (95%)"] = ["corrected", "low", "high"]
            columns["coded only % (95%)"] = ["coded_only", "coded_only_low", "coded_only_high"]
        lines = [[*keys, "stance", *columns]]
        for row in self.rows:
            first = [str(row[key]) if row["stance"] == self.rows[0]["stance"] else "" for key in keys]
            lines.append([*first, row["stance"], *(percent(row, *names) for names in columns.values())])
        return "\n".join([*aligned(lines), *self.notes])


def shares(
    predictions: Any,
    *,
    coded: Any = None,
    by: str | list[str] | None = None,
    date_column: str | None = None,
    period: str | None = None,
    date_order: str | None = None,
    examples: Any = None,
    output: str | Path | None = None,
    plot: str | Path | None = None,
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
) -> Shares:
    """Shares by target, group and period.

    ```python
    print(cosd_hf.shares("labelled.csv", coded="sample.xlsx", date_column="date", plot="trend.png"))
    ```

    Args:
        coded: A random sample of the rows, with true labels. Without it the shares are uncorrected.
        examples: The model's training files. Their rows count with their true labels and correct nothing.
        model: The model that predicted. It checks `examples`, and knows a whole training file without them.
        output: A file for the table.
        plot: A PNG, SVG or PDF file for the figure.
    """
    columns = {"text_column": text_column, "target_column": target_column, "label_column": label_column}
    layout = read_options(target=target, labels=labels, classes=classes, **columns, **read)
    grouping = Grouping(by, date_column, period, date_order)
    inputs, kind = [predictions, coded, model, *as_sources(examples)], Path(plot or "a.png").suffix[1:].lower()
    if kind not in ("png", "svg", "pdf"):
        raise StanceError(f"{plot}: unknown format. End the name with .png, .svg or .pdf.")
    with Output(output, overwrite, inputs, layout.escape) as destination, NewFile(plot, overwrite, inputs) as figure:
        population = Population(
            predictions, replace(layout, shared=coded is not None), grouping, model, prediction_column
        )
        how = replace(population.layout, shared=False)
        posts = None if coded is None else CodedPosts(coded, how, needs_target=False)
        result = _estimate(population, posts, examples)
        if output is not None:
            table = Table("shares", list(result.rows[0]), lambda: enumerate((list(r.values()) for r in result.rows), 1))
            names = ["uncorrected" if name == "raw" and not result.corrected else name for name in table.columns]
            destination.write(table, names, {}, (cells for _, cells in table.records()))
        if plot is not None:
            with figure.open() as stream:
                result.plot().savefig(stream, format=kind, dpi=150)
    return result


def _estimate(population: Population, posts: CodedPosts | None, examples: Any) -> Shares:
    needs_text = posts is not None and predictions_in(posts.table) is None
    population.prepare(examples, [posts.table] if posts else [], needs_text)
    sample = _Sample(posts, population)
    for row, cells in population.scan():
        if needs_text and (post := population.reader.post(cells)) in sample.matches:
            sample.matches[post].append(row)
    population.settle()
    rows = _rows(population, sample.by_cell() if posts else None)
    return Shares(posts is not None, rows, _notes(population, sample, posts is not None, bool(population.trained)))


class _Sample:
    """The coded rows. What a coded file lacks, predictions or groups, comes from the same post in the population."""

    def __init__(self, posts: CodedPosts | None, population: Population) -> None:
        self.population, self.left_out, self.blank = population, 0, 0
        self.matches: dict[Post, list[int]] = {}
        self._rows: list[tuple[str, Post, int, int | None, Any]] = []
        if posts is None:
            return
        table = posts.table
        layout = posts.layout if population.reader.names_targets else replace(posts.layout, target_column="")
        reader = CellReader(table, layout, population.grouping, needs_text=True)
        own = Predictions(table, column, posts.layout) if (column := predictions_in(table)) else None
        if own and reader.missing:
            raise StanceError(f"{table.name} lacks the column {reader.missing[0]!r}. Add it.")
        for number, cells, _, _, is_post in posts.checked():
            if not is_post:
                continue
            label, post, prediction = posts.label(number, cells), reader.post(cells), own and own.of(number, cells)
            if label is None or not post[0] or (own and not prediction):
                self.blank += label is None
                continue
            if copy_key(*post) in population.trained:
                self.left_out += 1
                continue
            cell = None if reader.missing else population.cell_id(reader.cell(cells), table, number)
            self._rows.append((table.place(number), post, label, cell, prediction and prediction[1]))
            self.matches[post] = []
        if not self._rows:
            which = "that the model was not trained on" if self.left_out else "with a label"
            raise StanceError(f"{table.name} has no row {which}. Draw a sample with cosd sample, and code it.")

    def by_cell(self) -> dict[int, list[tuple[int, Any]]]:
        population = self.population
        found: dict[int, list[tuple[int, Any]]] = defaultdict(list)
        sizes = np.bincount(population.cell_of_row[population.known < 0], minlength=len(population.cells))
        repeats = Counter(row[1] for row in self._rows)
        for place, post, label, cell, probabilities in self._rows:
            rows = self.matches[post]
            cells = set(population.cell_of_row[rows].tolist()) if cell is None else {int(population.settled_id[cell])}
            if len(cells) > 1:
                raise StanceError(f"{place}: this post stands in several groups or periods. Add those columns.")
            if rows and repeats[post] > len(rows):
                raise StanceError(f"{place}: this post is coded more often than it occurs. Keep one row for each.")
            if not (rows or probabilities) or len(found[min(cells)]) >= sizes[min(cells)]:
                raise StanceError(
                    f"{place}: {shown(post[0])} is not among the predictions for its target, group and period. "
                    "Code a sample of that file: cosd sample draws one."
                )
            found[min(cells)].append((label, probabilities or population.probabilities[rows[0]]))
        return found


def _rows(population: Population, sample: dict[int, list[tuple[int, Any]]] | None) -> list[dict[str, Any]]:
    cell, known, count = population.cell_of_row, population.known, len(population.cells)
    classes = unsure = len(population.classes)
    predicted = np.bincount(cell * (unsure + 1) + population.labels, minlength=count * (unsure + 1)).reshape(count, -1)
    trained = np.bincount((cell * classes + known)[known >= 0], minlength=count * classes).reshape(count, -1)
    sums = np.stack([np.bincount(cell, each * (known < 0), count) for each in population.probabilities.T], axis=1)
    names = {"target": True, "group": population.grouping.by, "period": population.grouping.date_column}
    any_unsure, rows = predicted[:, unsure].any(), []
    for index, key in enumerate(population.cells):
        size = int(predicted[index].sum())
        head = {name: value for (name, used), value in zip(names.items(), key, strict=True) if used} | {"rows": size}
        head |= {"unsure": int(predicted[index, unsure])} if any_unsure else {}
        columns = {"raw": predicted[index, :classes] / size}
        if sample is not None:
            coded, rest = sample.get(index, []), size - int(trained[index].sum())
            labels, probabilities = np.array([each[0] for each in coded]), np.array([each[1] for each in coded])
            head["coded_rows"] = len(coded)
            for titles, estimate in (
                (("corrected", "low", "high"), corrected(labels, probabilities, sums[index] / max(rest, 1), rest)),
                (("coded_only", "coded_only_low", "coded_only_high"), coded_only(labels, rest, classes)),
            ):
                columns |= zip(titles, _with_known(estimate, trained[index], rest), strict=True)
        for i, stance in enumerate(population.classes):
            values = {name: None if np.isnan(each[i]) else round(float(each[i]), 4) for name, each in columns.items()}
            rows.append({**head, "stance": stance, **values})
    return rows


def _with_known(estimate: Estimate, known: np.ndarray, rest: int) -> list[np.ndarray]:
    """Training rows need no estimate: their labels are known."""
    return [(known + (rest * each if rest else 0)) / (known.sum() + rest) for each in estimate]


def _notes(population: Population, sample: _Sample, is_corrected: bool, has_examples: bool) -> list[str]:
    notes = {
        "UNCORRECTED: these count the model's labels and can be off by 20 points or more. Draw rows with cosd sample, "
        "code them, and pass them as --coded.": not is_corrected,
        "The intervals hold if the coded rows are a random sample that the model was not trained on; --examples "
        "checks the second.": is_corrected and not has_examples,
        f"{(population.known >= 0).sum():,} of the rows are in the training files.": has_examples,
        f"{sample.blank:,} rows of the sample have no label. If they were skipped for what they say, or mean none, the "
        "shares are biased.": sample.blank,
        f"{sample.left_out:,} coded rows were used in training, so they do not correct the others.": sample.left_out,
        f"{population.unlabelled:,} rows have no predicted stance and are left out.": population.unlabelled,
    }
    return [note for note, applies in notes.items() if applies]
