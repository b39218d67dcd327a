"""`cosd shares`: how much of a corpus falls in each class."""

import textwrap
import warnings
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from ..data.columns import Classes, LabelMap, ReadKeywords, Targets
from ..data.examples import CodedPosts
from ..data.sources import as_sources
from ..data.table import Table
from ..data.writers import Output
from ..labeling.options import read_options
from ..loading import ModelSource
from ..metrics.corrected_shares import MIN_ROWS_TO_CORRECT, Units, can_correct, coded_only, corrected
from ..metrics.scores import confusions, stance_scores
from ..metrics.uncertainty import bootstrap
from ..models.errors import StanceError
from ..models.explanations import aligned
from ..models.labels import LabelSet
from ..outputs import NewFile
from . import methods
from .authors import NOBODY
from .coded_sample import CodedRow, CodedSample
from .population import Grouping, Population
from .predictions import prediction_column as predictions_in


@dataclass
class Shares:
    """`rows` has one dict for each target, group, period and stance. `methods` is a paragraph for a paper."""

    corrected: bool
    rows: list[dict[str, Any]]
    notes: list[str] = field(default_factory=list)
    methods: str = ""

    def plot(self) -> Any:
        from .plots import plot_shares

        return plot_shares(self.rows, self.corrected)

    def __str__(self) -> str:
        def percent(row: dict[str, Any], *names: str) -> str:
            value, *limits = ("-" if row[name] is None else f"{100 * row[name]:.1f}" for name in names)
            return f"{value:>5}" + (f" ({'-'.join(limits)})" if limits else "")

        keys = list(takewhile(lambda name: name != "stance", self.rows[0]))
        columns = {"raw %" if self.corrected else "uncorrected %": ["raw"]}
        if self.corrected:
            columns["corrected % (95%)"] = ["corrected", "low", "high"]
            columns["coded only % (95%)"] = ["coded_only", "coded_only_low", "coded_only_high"]
        lines = [[*keys, "stance", *columns]]
        for row in self.rows:
            first = [str(row[key]) if row["stance"] == self.rows[0]["stance"] else "" for key in keys]
            lines.append([*first, row["stance"], *(percent(row, *names) for names in columns.values())])
        wrapped = [textwrap.fill(line, 110, break_on_hyphens=False) for line in self.methods.splitlines()]
        return "\n".join([*aligned(lines), *self.notes, "", "Methods", *wrapped])


def shares(
    predictions: Any,
    *,
    coded: Any = None,
    by: str | list[str] | None = None,
    date_column: str | None = None,
    period: str | None = None,
    date_order: str | None = None,
    unit_column: str | None = None,
    examples: Any = None,
    output: str | Path | None = None,
    plot: str | Path | None = None,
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
) -> Shares:
    """Shares by target, group and period.

    ```python
    print(cosd_hf.shares("labelled.csv", coded="sample.xlsx", date_column="date", plot="trend.png"))
    ```

    Args:
        coded: A random sample of the rows, with true labels, or several. Without any the shares are uncorrected.
        unit_column: The column of authors, who then count once each.
        examples: The model's training files. Their rows count with their true labels and correct nothing.
        model: The model that predicted. It checks `examples`, and knows a whole training file without them.
        output: A file for the table.
        plot: A PNG, SVG or PDF file for the figure.
    """
    columns = {"text_column": text_column, "target_column": target_column, "label_column": label_column}
    layout = read_options(target=target, labels=labels, classes=classes, **columns, **read)
    grouping = Grouping(by, date_column, period, date_order, unit_column)
    samples = [] if coded is None else as_sources(coded)
    inputs = [predictions, *samples, model, read.get("targets"), *as_sources(examples)]
    kind = Path(plot or "a.png").suffix[1:].lower()
    if kind not in ("png", "svg", "pdf"):
        raise StanceError(f"{plot}: unknown format. End the name with .png, .svg or .pdf.")
    with Output(output, overwrite, inputs, layout.escape) as destination, NewFile(plot, overwrite, inputs) as figure:
        population = Population(
            predictions, replace(layout, shared=coded is not None), grouping, model, prediction_column
        )
        how = replace(population.layout, shared=False)
        result = _estimate(population, [CodedPosts(each, how, needs_target=False) for each in samples], examples)
        if output is not None:
            table = Table("shares", list(result.rows[0]), lambda: enumerate((list(r.values()) for r in result.rows), 1))
            names = ["uncorrected" if name == "raw" and not result.corrected else name for name in table.columns]
            destination.write(table, names, {}, (cells for _, cells in table.records()))
        if plot is not None:
            with figure.open() as stream, warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing")  # The plot gives one note for them all.
                result.plot().savefig(stream, format=kind, dpi=150)
    return result


def _estimate(population: Population, files: list[CodedPosts], examples: Any) -> Shares:
    needs_text = any(population.grouping.unit_column or predictions_in(posts.table) is None for posts in files)
    population.prepare(examples, [posts.source for posts in files], needs_text)
    sample = CodedSample(files, population)
    for row, cells in population.scan():
        if needs_text and (post := population.reader.post(cells)) in sample.matches:
            sample.matches[post].append(row)
    population.settle()
    coded = sample.by_cell() if files else None
    rows, cells_corrected = _rows(population, coded)
    notes = _notes(population, sample, bool(files))
    uncoded = sum(row.get("corrected") is None for row in rows) // len(population.classes)
    return Shares(bool(files), rows, notes, _methods(population, sample, coded, cells_corrected, uncoded))


def _rows(population: Population, sample: dict[int, list[CodedRow]] | None) -> tuple[list[dict[str, Any]], int]:
    """The table, and in how many cells the predictions sharpen the sample. With authors, sizes count authors."""
    cell, known, weights, count = population.cell_of_row, population.known, population.weights, len(population.cells)
    classes = unsure = len(population.classes)

    def by_cell(values: list[np.ndarray]) -> np.ndarray:
        return np.stack([np.bincount(cell, weights * each, count) for each in values], axis=1)

    predicted, trained = (by_cell([each == i for i in range(classes)]) for each in (population.labels, known))
    sums = by_cell([each * (known < 0) for each in population.probabilities.T])
    sizes, rests = np.bincount(cell, weights, count), np.bincount(cell, weights * (known < 0), count)
    totals: dict[str, np.ndarray] = {"rows": np.bincount(cell, minlength=count)}
    totals |= {"units": sizes.round()} if population.authors else {}
    if (is_unsure := population.labels == unsure).any():
        totals["unsure"] = np.bincount(cell, is_unsure, count)
    names = {"target": True, "group": population.grouping.by, "period": population.grouping.date_column}
    rows, cells_corrected = [], 0
    for index, key in enumerate(population.cells):
        head = {name: value for (name, used), value in zip(names.items(), key, strict=True) if used}
        head |= {name: int(each[index]) for name, each in totals.items()}
        size, rest = sizes[index] or np.nan, rests[index]
        columns = {"raw": predicted[index] / size}
        if sample is not None:
            coded, units = _weighed(sample.get(index, []), population)
            labels, probabilities = np.array([r.label for r in coded]), np.array([r.probabilities for r in coded])
            head["coded_rows"] = len(coded)
            cells_corrected += can_correct(len(coded), rest, units)
            estimates = {
                ("corrected", "low", "high"): corrected(labels, probabilities, sums[index] / (rest or 1), rest, units),
                ("coded_only", "coded_only_low", "coded_only_high"): coded_only(labels, rest, classes, units),
            }
            for titles, estimate in estimates.items():  # Training rows need no estimate: their labels are known.
                whole = [(trained[index] + (rest * each if rest else 0)) / size for each in estimate]
                columns |= zip(titles, whole, strict=True)
        for i, stance in enumerate(population.classes):
            values = {name: None if np.isnan(each[i]) else round(float(each[i]), 4) for name, each in columns.items()}
            rows.append({**head, "stance": stance, **values})
    return rows, cells_corrected


def _weighed(coded: list[CodedRow], population: Population) -> tuple[list[CodedRow], Units | None]:
    """With authors, only the rows that have one."""
    if population.authors is None:
        return coded, None
    coded = [row for row in coded if population.weights[row.twin]]
    twins = np.array([row.twin for row in coded], int)
    return coded, Units(np.asarray(population.authors.of_row)[twins], population.weights[twins])


def _notes(population: Population, sample: CodedSample, is_corrected: bool) -> list[str]:
    has_examples, nameless = bool(population.trained), (population.weights == 0).sum()
    twins, use = population.authors and population.authors.case_twins(), _use_of_examples(population)
    notes = {
        "UNCORRECTED: these count the model's labels and can be off by 20 points or more. Draw rows with cosd sample, "
        "code them, and pass them as --coded.": not is_corrected,
        "The intervals hold if the coded rows are a random sample that the model was not trained on; --examples "
        "checks the second.": is_corrected and not has_examples,
        f"{(population.known >= 0).sum():,} of the rows were {use}.": has_examples,
        f"{sample.blank:,} rows of the sample have no label. If they were skipped for what they say, or mean none, the "
        "shares are biased.": sample.blank,
        f"{sample.trained:,} coded rows were {use}, so they do not correct the others.": sample.trained,
        f"{population.unlabelled:,} rows have no predicted stance and are left out.": population.unlabelled,
        f"{nameless:,} rows have no author and are left out.": nameless,
        f"Names that differ only in case, such as {twins}, count as different authors. If they are one, put the "
        "column in lower case.": twins,
    }
    return [note for note, applies in notes.items() if applies]


def _use_of_examples(population: Population) -> str:
    return "used in training" if population.checks_examples else "coded beforehand"


def _methods(
    population: Population,
    sample: CodedSample,
    coded: dict[int, list[CodedRow]] | None,
    cells_corrected: int,
    uncoded: int,
) -> str:
    classes, known = population.classes, int((population.known >= 0).sum())
    use = _use_of_examples(population)
    sentences = [methods.labelled(len(population.labels), classes, population.config)]
    if population.authors:
        authors = methods.counted(len(set(population.authors.of_row) - {NOBODY}), "author")
        sentences.append(
            f"The texts have {authors}. Each counts once in a share, divided among the classes as their texts are."
            + " An author's coded texts are one observation." * bool(coded)
        )
    if coded is None:
        sentences.append("Shares are counts of the model's labels, not corrected for its errors.")
    else:
        used = [row for rows in coded.values() for row in _weighed(rows, population)[0]]
        sentences += [
            _scored(used, classes),
            methods.corrected(len(used), len(population.cells), cells_corrected, uncoded),
        ]
        if known:
            sentences.append(f"Texts that were {use} and their copies ({known:,}) count with their coded labels.")
        elif not population.trained and (population.config is None or population.config.data_hashes):
            sentences.append("[State whether the model was trained on any of the coded texts.]")
    left_out = {
        "without a prediction": population.unlabelled,
        "without an author": int((population.weights == 0).sum()),
        "of the sample without a coded label": sample.blank,
        f"of the sample that had been {use}": sample.trained,
    }
    return methods.paragraph(*sentences, methods.left_out(left_out))


def _scored(coded: list[CodedRow], classes: LabelSet) -> str:
    """An `unsure` row is scored by its likeliest class, if the file tells it."""
    pairs = [(int(np.argmax(row.probabilities)), row.label) for row in coded if any(row.probabilities)]
    if len(pairs) < MIN_ROWS_TO_CORRECT:
        return ""
    answers, labels = zip(*pairs, strict=True)
    intervals = bootstrap(confusions(answers, labels, None, classes)[1], classes=classes)
    return methods.scored(len(pairs), stance_scores(answers, labels, None, classes), intervals)
