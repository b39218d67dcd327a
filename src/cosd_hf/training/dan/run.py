"""`cosd adapt`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from torch import Tensor

from ...data.columns import Classes, LabelMap, ReadKeywords, ReadOptions
from ...data.examples import CodedPosts, Example, hash_examples
from ...data.uncoded import read_uncoded
from ...metrics.baselines import rows_by_target
from ...models.errors import StanceError
from ...models.modeling_dan import DANForDomainAdaptation
from ..calibration import fit_scale
from ..data import TrainingData, labels_of, prepare
from ..privacy import common_targets, target_settings
from ..runs import among, finish_run, reading, running, with_classes_of_start
from ..start import Start
from ..summary import Summary, count_labels, settings_of
from ..trainer import Trainer
from .adaptation import learn_source, train_views, with_views
from .arguments import MIN_POSTS, DANArguments
from .domains import Domain
from .findings import compare, describe, refuse_collapsed
from .subjectivity import read_corpus


def adapt(
    data: Any,
    unlabeled: Any,
    output: str | Path | None = None,
    *,
    source_target: str | None = None,
    coded: Any = None,
    target: str | None = None,
    text_column: str | None = None,
    target_column: str | None = None,
    label_column: str | None = None,
    labels: LabelMap = None,
    classes: Classes = None,
    method: str = "default",
    subjectivity: Sequence[str | Path] | None = None,
    max_posts: int = 3000,
    balance: bool | None = None,
    alpha: float = 0.1,
    beta: float = 0.1,
    gamma: float | None = None,
    start: str | Path | None = None,
    encoder: str | Path | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    gradient_accumulation: int = 1,
    precision: str = "auto",
    dropout: float | None = None,
    hypotheses: Sequence[str] | None = None,
    max_length: int = 512,
    checkpoint_seconds: float = 120,
    overwrite: bool = False,
    **read: Unpack[ReadKeywords],
) -> DANForDomainAdaptation:
    """Train DAN for the target of `unlabeled`, save it to `output` if one is named, and return it.

    ```python
    model = cosd_hf.adapt("coded.csv", "bike_lanes.csv", "runs/bikes", target="bike lanes")
    ```

    Args:
        data: Coded rows of one or more other targets, as for `train`.
        unlabeled: The destination's posts. `target` names its target; `source_target` that of `data`.
        coded: A small coded sample of the destination. It measures the gain and changes nothing.
        subjectivity: Two files of sentences, subjective and objective, to learn silver labels from.
    """
    arguments, how = among(DANArguments, locals()), reading(locals())
    how = replace(with_classes_of_start(start, how), shared=True)
    try:
        known = TrainingData.read(data, None, replace(how, target=source_target), seed)
    except StanceError as error:  # Here, --target is the destination's.
        raise StanceError(re.sub(r"--target(?!-)", "--source-target", str(error))) from None
    posts = read_uncoded(unlabeled, how, MIN_POSTS, max_posts, seed)
    sample = None if coded is None else _read_sample(coded, how, posts)
    _refuse_source_again(known, posts, sample)
    corpus = read_corpus(subjectivity, known.training[0].target, seed)
    rows = [known.hashes, known.labels, hash_examples(posts), hash_examples(corpus)]
    with running(arguments, output, overwrite, [data, unlabeled, coded, subjectivity], rows) as trainer:
        begun, scored = Start.load(start, encoder), sample or known.validation
        logits = _before(begun, known, scored, trainer)
        learnt, settings = learn_source(begun, known, trainer)
        seen = [*known.training, *posts]
        model = with_views(learnt, arguments, **target_settings(seen, common_targets(seen)))
        named = {"source": known.training, "destination": posts, "subjectivity": corpus}
        source, destination, sentences = (Domain.read(model, rows, trainer, name) for name, rows in named.items())
        train_views(model, source, destination, sentences, arguments, trainer)
        held = trainer.logits(model, prepare(model, known.validation), "validating")
        model.score_weights *= fit_scale(held, labels_of(known.validation, held.device), model.config.trained_ids)
        logits["adapted"] = held if sample is None else trainer.logits(model, prepare(model, sample), "coded sample")
        counts = count_labels(known.training, len(known.labels))
        summary = Summary(settings_of(arguments, trainer, settings), counts, "", {}, "adapted")
        describe(model, source, destination, summary)
        if arguments.method == "default":
            refuse_collapsed(summary)
        compare(logits, scored, known.labels, sample is not None, summary)
        return finish_run(trainer, model, summary, [*known.hashes, *begun.model.config.data_hashes], posts)


def _before(start: Start, source: TrainingData, rows: list[Example], trainer: Trainer) -> dict[str, Tensor]:
    model = start.model.to(trainer.device)
    if start.predicts(source.labels):
        columns = [model.config.label_set.index(name) for name in source.labels]
        return {"before: the start": trainer.logits(model, prepare(model, rows), "the start")[:, columns]}
    counts = labels_of(source.training, trainer.device).bincount()
    return {"before: source majority": counts.expand(len(rows), -1)}


def _refuse_source_again(source: TrainingData, posts: list[Example], sample: list[Example] | None) -> None:
    """The same texts may well be asked about another target, but then with other labels."""
    rows = [*source.training, *source.validation]
    if {(each.text, each.target) for each in posts} <= {(each.text, each.target) for each in rows}:
        raise StanceError("--unlabeled has only the source's own rows. Give posts about the new target.")
    if sample and {(each.text, each.label) for each in sample} <= {(each.text, each.label) for each in rows}:
        raise StanceError("--coded has only the source's own rows. Give posts that are coded for the new target.")


def _read_sample(coded: Any, how: ReadOptions, posts: list[Example]) -> list[Example]:
    sample = CodedPosts(coded, how, needs_target=False)
    sample.fall_back_on(lambda: posts[0].target if len(rows_by_target(posts)) == 1 else None)
    return sample.examples()
