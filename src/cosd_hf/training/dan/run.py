"""`cosd adapt`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from ...data.columns import Classes, LabelMap, ReadKeywords, ReadOptions
from ...data.examples import CodedPosts, Example, hash_examples
from ...data.uncoded import read_uncoded
from ...metrics.baselines import rows_by_target
from ...models.errors import StanceError
from ...models.modeling_dan import DANForDomainAdaptation
from ..data import TrainingData
from ..runs import among, finish_run, reading, running, with_classes_of_start
from ..start import Start
from ..summary import Summary, count_labels, settings_of
from .adaptation import Domain, fit_head, has_start, new_model
from .arguments import MIN_POSTS, DANArguments
from .findings import compare, describe, refuse_collapsed, verify
from .objective import settings_for
from .subjectivity import read_corpus, silver_labels

VALIDATION_SHARE = 0.2  # Larger than CoSD's, because it must also show how good the start is.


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
    anchor: bool | None = None,
    centring: bool | None = None,
    balance: bool | None = None,
    self_training: bool | None = None,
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
        known = TrainingData.read(data, None, replace(how, target=source_target), seed, VALIDATION_SHARE)
    except StanceError as error:  # Here, --target is the destination's.
        raise StanceError(re.sub(r"--target(?!-)", "--source-target", str(error))) from None
    posts = read_uncoded(unlabeled, how, MIN_POSTS, max_posts, seed)
    sample = None if coded is None else _read_sample(coded, how, posts)
    corpus = read_corpus(subjectivity, known.training[0].target, seed)
    rows = [known.hashes, known.labels, hash_examples(posts), hash_examples(corpus)]
    with running(arguments, output, overwrite, [data, unlabeled, coded, subjectivity], rows) as trainer:
        begun = Start.load(start, encoder)
        model = new_model(begun, known, posts, arguments).to(trainer.device)
        if not has_start(model):
            if anchor:
                raise StanceError("--anchor needs a start that answers with these classes. Leave it out.")
            arguments = replace(arguments, anchor=False)
        named = {"source": known.training, "validation": known.validation, "destination": posts, "subjectivity": corpus}
        source, validation, destination, sentences = (Domain.encode(model, e, trainer, n) for n, e in named.items())
        subjective = silver_labels(corpus, sentences.features, source.features)
        trust = fit_head(model, source, validation, destination, subjective, arguments, trainer)
        settings = settings_of(arguments, trainer, settings_for(arguments, len(known.training)))
        summary = Summary(settings, count_labels(known.training, len(known.labels)), "", {}, "adapted")
        describe(model, source, destination, trust, summary)
        if arguments.method == "default":
            refuse_collapsed(summary)
        if sample is None:
            compare(model, validation, "held-out rows of the source, not of the new target", summary)
            summary.findings.append("The gain is unverified. Code about 100 of the posts and pass them as --coded.")
        else:
            verify(model, Domain.encode(model, sample, trainer, "coded sample"), summary)
        return finish_run(trainer, model, summary, [*known.hashes, *begun.model.config.data_hashes])


def _read_sample(coded: Any, how: ReadOptions, posts: list[Example]) -> list[Example]:
    sample = CodedPosts(coded, how, needs_target=False)
    sample.fall_back_on(lambda: posts[0].target if len(rows_by_target(posts)) == 1 else None)
    return sample.examples()
