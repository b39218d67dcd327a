"""`cosd evaluate`."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from ..data.coders import Codings, as_coded, check_coders, has_coders, read_codings
from ..data.columns import Classes, LabelMap, ReadKeywords, ReadOptions, Targets, columns_named, find_column, plain
from ..data.examples import CodedPosts, Example
from ..data.paths import Column, own_columns
from ..data.sources import as_sources, open_table
from ..data.splits import copies_among
from ..data.table import Record, Table, cell_text
from ..data.votes import conflicts_in, open_votes, rereading, votes_by_post
from ..labeling.options import read_options, with_classes_of
from ..loading import ModelSource, config_of, load_predictor
from ..metrics.baselines import score_labels
from ..models.errors import StanceError, shown
from ..models.labels import target_key
from ..outputs import NewFile
from . import predictions as predicted
from .answers import probabilities_from
from .chosen_targets import ChosenTargets, keeping_own_targets
from .training_rows import read_training_rows, recognise

logger = logging.getLogger(__name__)
_SAME_ROWS = "The predictions must have the gold file's rows in the same order. Or pass --model instead."


def evaluate(
    data: Any,
    *,
    model: ModelSource = None,
    predictions: Any = None,
    report: str | Path | None = None,
    examples: Any = None,
    include_trained: bool = False,
    exact: bool = False,
    overwrite: bool = False,
    target: Targets = None,
    text_column: str | None = None,
    target_column: str | None = None,
    label_column: str | None = None,
    prediction_column: str | None = None,
    labels: LabelMap = None,
    classes: Classes = None,
    **read: Unpack[ReadKeywords],
) -> dict[str, Any]:
    """The metric's dict for a model, or a file of predictions, on coded rows.

    ```python
    scores = cosd_hf.evaluate("test.csv", model="runs/wind", examples="train.csv", report="report.html")
    print(scores["macro_f1"])
    ```

    Args:
        report: Where to write an HTML page about the result.
        examples: The model's training files: they give baselines, and their rows are left out.
        include_trained: Score the rows that the model was trained on too.
        read: How to read the files. With `coders` or `coder_column`, a post is scored against its coders' majority.
    """
    if model is not None and predictions is not None:
        raise StanceError("Give either --model or --predictions, not both.")
    columns = {"text_column": text_column, "target_column": target_column, "label_column": label_column}
    layout = read_options(target=target, labels=labels, classes=classes, **columns, **read)
    with NewFile(report, overwrite, [data, model, predictions, read.get("targets"), *as_sources(examples)]) as page:
        config = config_of(model) if predictions is None else None
        if config is not None:
            layout, only_target = with_classes_of(config, layout), config.only_target
        else:
            own_format = layout if predictions is data else replace(layout, sheet=None, delimiter=None, encoding=None)
            table = open_table(predictions, own_format)
            column = predicted.prediction_column(table, prediction_column)
            layout, only_target = predicted.with_classes_in(table, column, layout), "all rows"
        gold, lone_target = open_table(data, layout), layout.target
        layout = keeping_own_targets(gold, layout)
        if examples is None:  # Else the flags on coders may be meant for those files.
            check_coders([gold], layout)
        with rereading():
            codings = read_codings(gold, layout) if has_coders(gold, layout) else None
        posts = open_votes(gold, layout)
        posts.fall_back_on(lambda: only_target)
        chosen = ChosenTargets(posts.table, posts.layout)
        if not posts.target:
            chosen.check()
        if not (coded := [each for each in posts.examples() if chosen.has(each.named.target)]):
            raise StanceError(f"{gold.name} has no row with a label for this --target. Code some rows.")
        chosen_codings = codings
        if codings is not None:
            chosen_codings = codings if posts.target else codings.where(ChosenTargets(codings.posts, layout).keeps)
            coded = _by_majority(chosen_codings, layout, only_target)
        elif conflicts := conflicts_in(votes_by_post(coded)):
            logger.warning(f"{conflicts} Each row is scored; to score several coders' majority, pass --coder-column.")
        known = recognise(gold, layout, config, lone_target)
        if known and known.validated:
            logger.info("These rows helped to choose the model, so their scores are slightly hopeful.")
        training = [each for each in known.training if posts.target or chosen.has(each.target)] if known else []
        if examples is not None:
            given = read_training_rows(examples, layout, config, posts.target or lone_target)
            pairs = {(each.text, each.target) for each in given}
            training = given + [each for each in training if (each.text, each.target) not in pairs]
        if posts.target:  # Rewording the file's target does not make its rows new.
            training = [
                e._replace(target=posts.target) if target_key(e.target) in chosen.found else e for e in training
            ]
        scored, trained = _rows_to_score(posts.table.name, coded, training, include_trained)
        predictor = load_predictor(model, exact=exact) if predictions is None else None
        if predictor is None:
            column = column or _label_column(table, layout)
            in_order, wanted = (posts.table, scored) if codings is None else _lined_up(table, gold, codings, scored)
            answers, probabilities = _read_predictions(table, column, layout, posts, in_order, wanted)
        else:
            probabilities = probabilities_from(predictor, scored)
            answers = probabilities.argmax(1)
        scored = [each.named for each in scored]
        if report is not None:
            from .evaluation_page import Evaluation, write_page

            name, own = Path(posts.table.name).name, predictor.model if predictor else None
            run = Evaluation(
                name, scored, layout.label_set, answers, probabilities, training, trained, own, chosen_codings
            )
            write_page(page, run)
    return score_labels(answers.tolist(), scored, layout.label_set)


def _by_majority(codings: Codings, layout: ReadOptions, only_target: str | None) -> list[Example]:
    """Each post once, numbered by its row in the file."""
    if codings.ties == codings.votes.any(1).sum():
        raise StanceError(f"{codings.posts.name}: no post has a majority. Settle them with cosd agree --all-rows.")
    if codings.ties:
        logger.warning(
            f"{codings.ties:,} posts whose coders are tied are left out. They are the hard ones, so the scores are "
            "hopeful; cosd agree --all-rows writes a sheet to settle them."
        )
    if uncoded := int((~codings.votes.any(1)).sum()):
        logger.info(f"{uncoded:,} posts that no coder labelled are left out.")
    with rereading():
        posts = CodedPosts(codings.by_majority(), as_coded(layout), needs_target=False)
        posts.fall_back_on(lambda: only_target)
        return [each._replace(row=int(codings.rows[each.row - 1])) for each in posts.examples()]


def _lined_up(table: Table, gold: Table, codings: Codings, scored: list[Example]) -> tuple[Table, list[Example]]:
    """The predictions are one for each row of `gold`, or one for each post. Gives that table, and `scored` in it."""
    given, rows = (sum(1 for _ in each.records()) for each in (table, gold))
    if given == rows:
        return gold, scored
    if given != len(codings.rows):
        raise StanceError(
            f"{table.name} has {given:,} rows, but {gold.name} has {len(codings.rows):,} posts in {rows:,} rows. Give "
            "a prediction for each post or for each row, in the same order. Or pass --model instead."
        )
    return codings.posts, [each._replace(row=int(np.searchsorted(codings.rows, each.row)) + 1) for each in scored]


def _rows_to_score(
    name: str, coded: list[Example], training: list[Example], include_trained: bool
) -> tuple[list[Example], set[int]]:
    """The rows, and the numbers of those that were trained on, whether they are left out or not."""
    rows = [each for each in coded if each.split == "test"] or coded
    if len(rows) < len(coded):
        logger.info(f"Scoring the {len(rows):,} rows that the split column marks as test.")
    is_copy = copies_among(training)
    trained = {each.row for each in rows if is_copy(each.named)}
    if len(trained) == len(rows) and not include_trained:
        raise StanceError(
            f"{name}: all {len(rows):,} rows were used in training, so their scores would be too high. Code other "
            "rows (cosd sample draws some), or pass --include-trained."
        )
    if trained:
        outcome = "the scores are too high" if include_trained else "they are left out"
        logger.warning(f"{len(trained):,} of the {len(rows):,} rows were used in training, so {outcome}.")
    return [each for each in rows if include_trained or each.row not in trained], trained


def _label_column(table: Table, layout: ReadOptions) -> Column | None:
    """Predictions under a label's name. If another column may hold them, that one is likely a copy of the gold."""
    column = find_column(table, "label", ReadOptions(), needed=False)
    for other in own_columns(table) if column else []:
        named = re.search("label|stance|pred", plain(other.name))
        if column and other.name != column.name and (named or predicted.holds_labels(table, other, layout, 0.5)):
            raise StanceError(
                f"{table.name}: both {column.name!r} and {other.name!r} could hold the predictions. Choose one with "
                "--prediction-column."
            )
    return column


def _read_predictions(
    table: Table, column: Column | None, layout: ReadOptions, posts: CodedPosts, gold: Table, scored: list[Example]
) -> tuple[np.ndarray, np.ndarray | None]:
    """`gold` is the table whose rows `scored` counts."""
    reader = predicted.Predictions(table, column, layout)
    names = [posts.columns[role].name for role in ("text", "target") if role in posts.columns]
    identifying = [columns_named(gold, name)[0] for name in names]
    identifying += [each for each in own_columns(gold) if plain(each.name) in ("id", "tweetid", "postid")]
    shared = [(each, found[0]) for each in identifying if (found := columns_named(table, each.name))]
    wanted, found_rows = {each.row for each in scored}, []
    for row, theirs, ours in _side_by_side(table, layout, posts, gold):
        for left, right in ((a.of(theirs[1]), b.of(ours[1])) for a, b in shared):
            if _differ(left, right):
                places = f"{table.place(ours[0])} has {shown(right)}, but {gold.place(theirs[0])} has"
                raise StanceError(f"{places} {shown(left)}. {_SAME_ROWS}")
        if row in wanted:
            prediction = reader.of(*ours)
            if prediction is None or (prediction[0] == reader.unsure and not reader.has_probabilities):
                raise StanceError(f"{table.place(ours[0])}: a coded row has no predicted stance. Give it one.")
            found_rows.append(prediction)
    if not shared:
        logger.warning(f"{table.name} has no text or id column, so only its number of rows could be checked.")
    answers, probabilities = (np.array(each) for each in zip(*found_rows, strict=True))
    answers = np.where(answers == reader.unsure, probabilities.argmax(1), answers)
    if not reader.has_probabilities and answers.tolist() == [each.label for each in scored]:
        logger.warning(f"{table.name}: {reader.column.name!r} equals the gold labels in every row. Is it a copy?")
    return answers, probabilities if reader.has_probabilities else None


def _side_by_side(
    table: Table, layout: ReadOptions, posts: CodedPosts, gold: Table
) -> Iterator[tuple[int, Record, Record]]:
    """A row's number in `gold`, its record, and its prediction's. If both name targets, the others are skipped."""
    chosen = ChosenTargets(table, replace(layout, shared=True))
    chosen.check()
    gold_rows: Iterator[tuple[int, Record]] = enumerate(gold.records(), 1)
    if chosen.column and not posts.target:
        keeps = ChosenTargets(gold, replace(layout, target_column=posts.layout.target_column)).keeps
        gold_rows = (each for each in gold_rows if keeps(each[1][1]))
    predictions = (record for record in table.records() if chosen.keeps(record[1]))
    for count, (theirs, ours) in enumerate(zip_longest(gold_rows, predictions)):
        if theirs is None or ours is None:
            shorter, longer = (gold, table) if theirs is None else (table, gold)
            raise StanceError(f"{shorter.name} ends after {count:,} rows, but {longer.name} goes on. {_SAME_ROWS}")
        yield theirs[0], theirs[1], ours


def _differ(one: Any, other: Any) -> bool:
    """Apart from what saving in another format does: a formula's apostrophe, and a list written as JSON."""
    one, other = (target_key(cell_text(each)).lstrip("'").replace('"', "'") for each in (one, other))
    return bool(one != other)
