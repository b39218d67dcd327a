"""`cosd adapt`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ...data.columns import ReadOptions
from ...data.examples import CodedPosts, Example, hash_examples
from ...data.uncoded import read_uncoded
from ...metrics.baselines import rows_by_target
from ...metrics.domain_distance import proxy_a_distance
from ...metrics.scores import same_spelling
from ...metrics.uncertainty import rough_margin
from ...models.errors import StanceError
from ...models.labels import STANCES
from ...models.modeling_dan import DANForDomainAdaptation
from ..coded import CodedData
from ..runs import finish_run, start_run, take_layout
from ..summary import Summary, count_labels, settings_of
from .adaptation import Domain, fit_head
from .arguments import MIN_POSTS, DANArguments
from .subjectivity import read_corpus, silver_labels

VALIDATION_SHARE = 0.2  # Larger than CoSD's, because it must also show how good zero-shot is.
COLLAPSED = 0.98


def adapt(
    data: Any,
    unlabeled: Any,
    output: str | Path | None = None,
    *,
    source_target: str | None = None,
    coded: Any = None,
    subjectivity: Sequence[str | Path] | None = None,
    overwrite: bool = False,
    **options: Any,
) -> DANForDomainAdaptation:
    """Train DAN for the target of `unlabeled`, save it to `output` if one is named, and return it.

    Args:
        data: Coded rows of one or more other targets, as for `train`.
        unlabeled: The destination's posts. `target=` names its target; `source_target=` that of `data`.
        coded: A small coded sample of the destination. It measures the gain and changes nothing.
        subjectivity: Two files of sentences, subjective and objective, to learn silver labels from.
        options: The fields of `DANArguments` and `ReadOptions`.
    """
    layout = replace(take_layout(options), shared=True)
    arguments = DANArguments(**options)
    try:
        known = CodedData.read(data, None, replace(layout, target=source_target), arguments.seed, VALIDATION_SHARE)
    except StanceError as error:  # Here, --target is the destination's.
        raise StanceError(re.sub(r"--target(?!-)", "--source-target", str(error))) from None
    posts = read_uncoded(unlabeled, layout, MIN_POSTS, arguments.max_posts, arguments.seed)
    sample = None if coded is None else _read_sample(coded, layout, posts)
    corpus = read_corpus(subjectivity, known.targets[0], arguments.seed)
    rows = [known.hashes, hash_examples(posts), hash_examples(corpus)]
    trainer = start_run(arguments, output, overwrite, [data, unlabeled, coded, subjectivity], rows)
    model = DANForDomainAdaptation.from_encoder(
        arguments.encoder_name,
        hypotheses=arguments.hypotheses,
        stances=known.stances,
        targets=list(dict.fromkeys(same_spelling([*known.targets, *(each.target for each in posts)]))),
        max_text_length=arguments.max_length,
    ).to(trainer.device)
    if model.nli_head is None:
        if options.get("anchor"):
            raise StanceError(f"--anchor needs an NLI encoder, and {arguments.encoder_name} is not one. Leave it out.")
        arguments = replace(arguments, anchor=False)
    named = {"source": known.training, "validation": known.validation, "destination": posts, "subjectivity": corpus}
    source, validation, destination, sentences = (Domain.encode(model, e, trainer, name) for name, e in named.items())
    subjective = silver_labels(corpus, sentences.features, source.features)
    trust = fit_head(model, source, validation, destination, subjective, arguments, trainer)
    summary = Summary(settings_of(arguments, trainer), count_labels(known.training), "", {}, "adapted")
    _describe(model, source, destination, trust, summary)
    top = max(summary.figures["shares"].items(), key=lambda each: each[1])
    if arguments.method == "default" and top[1] >= COLLAPSED:
        raise StanceError(
            f"The adapted model calls {top[1]:.0%} of the unlabelled posts {top[0]!r}, so it was not kept. Check that "
            "the posts are about the target, add other source targets, or code some posts and use cosd train."
        )
    if sample is None:
        _compare(model, validation, "held-out rows of the source, not of the new target", summary)
        summary.findings.append("The gain is unverified. Code about 100 of the posts and pass them as --coded.")
    else:
        _verify(model, Domain.encode(model, sample, trainer, "coded sample"), summary)
    return finish_run(trainer, model, summary, known.hashes)


def _read_sample(coded: Any, layout: ReadOptions, posts: list[Example]) -> list[Example]:
    sample = CodedPosts(coded, layout, needs_target=False)
    sample.fall_back_on(lambda: posts[0].target if len(rows_by_target(posts)) == 1 else None)
    return sample.examples()


def _describe(model: Any, source: Domain, destination: Domain, trust: float, summary: Summary) -> None:
    """What can be known without labels."""
    outputs = source.output(model), destination.output(model)
    before = proxy_a_distance(*(each.features.flatten(1).cpu().numpy() for each in outputs))
    after = proxy_a_distance(*(each.details["fused"].cpu().numpy() for each in outputs))
    counts = outputs[1].logits.argmax(1).bincount(minlength=3)
    shares = dict(zip(STANCES, (counts / counts.sum()).tolist(), strict=True))
    summary.figures = {"a_distance_before": before, "a_distance_after": after, "shares": shares, "views_share": trust}
    summary.findings = [
        f"Proxy A-distance between source and destination (0 to 2): {before:.2f} before, {after:.2f} after.",
        f"Predicted for {len(destination.examples):,} unlabelled posts: "
        + ", ".join(f"{share:.0%} {stance}" for stance, share in shares.items())
        + ".",
    ]
    if trust < 1:
        summary.findings.append(f"The source gave the views {trust:.0%} of the vote, and zero-shot the rest.")


def _compare(model: Any, sample: Domain, kind: str, summary: Summary) -> None:
    summary.scored_on = f"{len(sample.examples):,} {kind}"
    if model.nli_head is not None:
        before = {"before: zero-shot": sample.score(model.restrict(sample.raw_scores(model)[:, 0]))}
    else:
        counts = torch.tensor(list(summary.label_counts.values())).sum(0)
        before = {"before: source majority": sample.score(counts.expand(len(sample.examples), 3))}
    summary.scores = {**before, "adapted": sample.score(sample.output(model).logits)}


def _verify(model: Any, sample: Domain, summary: Summary) -> None:
    _compare(model, sample, "coded destination rows", summary)
    before, after = (scores["micro_f_avg"] for scores in summary.scores.values())
    if after < before:
        summary.findings.append("On the coded sample, adapting did not help.")
    chance = rough_margin(len(sample.examples))
    summary.findings.append(
        f"With {len(sample.examples):,} rows, each score is uncertain by about {chance:.0f} points."
    )
