"""`cosd evaluate`."""

import logging
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from ..data.columns import ReadOptions, plain
from ..data.examples import CodedPosts, Example, hash_examples
from ..data.sources import as_sources, open_table
from ..data.table import cell_text
from ..data.writers import check_new_file
from ..loading import load_pipeline, only_target
from ..metrics.baselines import score_labels
from ..models.errors import StanceError, shown
from ..models.labels import target_key
from ..models.words import post_key
from .predictions import UNSURE_ID, Predictions, probabilities_from
from .training_rows import read_training_rows

logger = logging.getLogger(__name__)


def evaluate(
    data: Any,
    *,
    model: Any = None,
    predictions: Any = None,
    report: str | Path | None = None,
    examples: Any = None,
    overwrite: bool = False,
    **layout: Any,
) -> dict[str, Any]:
    """The metric's dict for a model, or a file of predictions, on coded rows.

    Args:
        report: Where to write an HTML page about the result.
        examples: The model's training files: they give baselines, and show which rows it has seen.
        layout: The fields of `ReadOptions`.
    """
    if model is not None and predictions is not None:
        raise StanceError("Give either --model or --predictions, not both.")
    if report is not None:
        check_new_file(report, overwrite, [data, predictions, *as_sources(examples)])
    posts = CodedPosts(data, ReadOptions(**layout), needs_target=False)
    posts.fall_back_on(lambda: only_target(model) if predictions is None else "all rows")
    coded = posts.examples()
    scored = [each for each in coded if each.split == "test"] or coded
    if len(scored) < len(coded):
        logger.info(f"Scoring the {len(scored):,} rows that the split column marks as test.")
    pipeline = load_pipeline(model) if predictions is None else None
    config = pipeline and pipeline.model.config
    training = [] if examples is None else read_training_rows(examples, posts.layout, config)
    if not training and config and hash_examples(coded) in config.data_hashes:
        training = [each for each in coded if each.split != "test"]
    known = {(post_key(each.text), target_key(each.target)) for each in training}
    seen = [bool(known) and (post_key(each.text), target_key(each.target)) in known for each in scored]
    if any(seen):
        logger.warning(f"{sum(seen):,} of the {len(scored):,} rows were used in training, so the scores are too high.")
    if pipeline is None:
        labels, probabilities = _read_predictions(predictions, posts, scored)
    else:
        probabilities = probabilities_from(pipeline, scored)
        labels = probabilities.argmax(1)
    if report is not None:
        from .evaluation_page import Evaluation, write_page

        name = Path(posts.table.name).name
        write_page(report, Evaluation(name, scored, labels, probabilities, training, seen, pipeline and pipeline.model))
    return score_labels(labels.tolist(), scored)


def _read_predictions(source: Any, gold: CodedPosts, scored: list[Example]) -> tuple[np.ndarray, Any]:
    table = open_table(source, replace(gold.layout, sheet=None, delimiter=None, encoding=None))
    reader = Predictions(table, gold.layout, any_label_column=True)
    own = {plain(name): index for index, name in enumerate(table.columns)}
    identifying = [gold.column("text"), None if gold.layout.target else gold.column("target", needed=False)]
    identifying += [
        index for index, name in enumerate(gold.table.columns) if plain(name) in ("id", "tweetid", "postid")
    ]
    names = {index: plain(gold.table.columns[index]) for index in identifying if index is not None}
    shared = [(index, own[name]) for index, name in names.items() if name in own]
    wanted, found = {each.row for each in scored}, []
    for row, (theirs, ours) in enumerate(zip_longest(gold.table.records(), table.records()), 1):
        if theirs is None or ours is None:
            shorter, longer = (gold.table, table) if theirs is None else (table, gold.table)
            raise StanceError(f"{shorter.name} ends after {row - 1:,} rows, but {longer.name} goes on. {_SAME_ROWS}")
        for left, right in ((cell_text(theirs[1][i]), cell_text(ours[1][j])) for i, j in shared):
            if target_key(left) != target_key(right):
                places = (
                    f"{table.place(ours[0])} has {shown(right)}, but {gold.table.place(theirs[0])} has {shown(left)}"
                )
                raise StanceError(f"{places}. {_SAME_ROWS}")
        if row in wanted:
            prediction = reader.of(*ours)
            if prediction is None or (prediction[0] == UNSURE_ID and not reader.has_probabilities):
                raise StanceError(f"{table.place(ours[0])}: a coded row has no predicted stance. Give it one.")
            found.append(prediction)
    if not shared:
        logger.warning(f"{table.name} has no text or id column, so only its number of rows could be checked.")
    labels, probabilities = (np.array(column) for column in zip(*found, strict=True))
    labels = np.where(labels == UNSURE_ID, probabilities.argmax(1), labels)
    return labels, probabilities if reader.has_probabilities else None


_SAME_ROWS = "The predictions must have the gold file's rows in the same order. Or pass --model instead."
