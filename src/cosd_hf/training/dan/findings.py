"""What a user should know of a finished DAN run."""

import torch

from ...metrics.domain_distance import proxy_a_distance
from ...metrics.scores import headline
from ...metrics.uncertainty import margin
from ...models.errors import StanceError
from ...models.modeling_stance import StanceModel
from ..summary import Summary
from .adaptation import Domain, has_start

_COLLAPSED = 0.98


def describe(model: StanceModel, source: Domain, destination: Domain, trust: float, summary: Summary) -> None:
    """What can be known without labels."""
    outputs = source.output(model), destination.output(model)
    before = proxy_a_distance(*(each.features.flatten(1).cpu().numpy() for each in outputs))
    after = proxy_a_distance(*(each.details["fused"].cpu().numpy() for each in outputs))
    counts = outputs[1].logits.argmax(1).bincount(minlength=model.config.num_labels)
    shares = dict(zip(model.config.label_set, (counts / counts.sum()).tolist(), strict=True))
    summary.figures = {"a_distance_before": before, "a_distance_after": after, "shares": shares, "views_share": trust}
    summary.findings = [
        f"Proxy A-distance between source and destination (0 to 2): {before:.2f} before, {after:.2f} after.",
        f"Predicted for {len(destination.examples):,} unlabelled posts: "
        + ", ".join(f"{share:.0%} {name}" for name, share in shares.items())
        + ".",
    ]
    if trust < 1:
        summary.findings.append(f"The source gave the views {trust:.0%} of the vote, and the start the rest.")


def refuse_collapsed(summary: Summary) -> None:
    name, share = max(summary.figures["shares"].items(), key=lambda each: each[1])
    if share >= _COLLAPSED:
        raise StanceError(
            f"The adapted model calls {share:.0%} of the unlabelled posts {name!r}, so it was not kept. Check that "
            "the posts are about the target, add other source targets, or code some posts and use cosd train."
        )


def compare(model: StanceModel, sample: Domain, kind: str, summary: Summary) -> None:
    if has_start(model):
        logits = {"before: the start": model.mask_untrained(sample.raw_scores(model)[:, 0])}
    else:
        counts = torch.tensor(list(summary.label_counts.values())).sum(0)
        logits = {"before: source majority": counts.expand(len(sample.examples), -1)}
    logits["adapted"] = sample.output(model).logits
    summary.scored_on = f"{len(sample.examples):,} {kind}"
    summary.scores = {name: sample.score(each, model.config.label_set) for name, each in logits.items()}


def verify(model: StanceModel, sample: Domain, summary: Summary) -> None:
    compare(model, sample, "coded destination rows", summary)
    before, after = map(headline, summary.scores.values())
    if after < before:
        summary.findings.append("On the coded sample, adapting did not help.")
    points = margin(sample.output(model).logits.argmax(1).tolist(), sample.examples, model.config.label_set)
    summary.findings.append(
        f"With {len(sample.examples):,} rows, each score is uncertain by about {points:.0f} points."
    )
