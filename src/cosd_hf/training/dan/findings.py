"""What a user should know of a finished DAN run."""

from collections.abc import Sequence

from torch import Tensor

from ...data.examples import Example
from ...metrics.baselines import score_labels
from ...metrics.domain_distance import proxy_a_distance
from ...metrics.scores import headline
from ...metrics.uncertainty import margin
from ...models.errors import StanceError
from ...models.labels import LabelSet
from ...models.modeling_stance import StanceModel
from ..summary import Summary
from .domains import Domain

_COLLAPSED = 0.98


def distances(model: StanceModel, *domains: Domain) -> tuple[float, float]:
    """The proxy A-distance on the mean token states, and on the fused views."""
    means, fused = zip(
        *((each.means().cpu(), each.output(model).details["fused"].cpu()) for each in domains), strict=True
    )
    return proxy_a_distance(means[0].numpy(), means[1].numpy()), proxy_a_distance(fused[0].numpy(), fused[1].numpy())


def describe(model: StanceModel, source: Domain, destination: Domain, summary: Summary) -> None:
    """What can be known without labels."""
    before, after = distances(model, source, destination)
    counts = destination.output(model).logits.argmax(1).bincount(minlength=model.config.num_labels)
    shares = dict(zip(model.config.label_set, (counts / counts.sum()).tolist(), strict=True))
    summary.figures = {"a_distance_before": before, "a_distance_after": after, "shares": shares}
    summary.findings = [
        f"Proxy A-distance between source and destination (0 to 2): {before:.2f} before, {after:.2f} after.",
        f"Predicted for {len(destination):,} unlabelled posts: "
        + ", ".join(f"{share:.0%} {name}" for name, share in shares.items())
        + ".",
    ]


def refuse_collapsed(summary: Summary) -> None:
    name, share = max(summary.figures["shares"].items(), key=lambda each: each[1])
    if share >= _COLLAPSED:
        raise StanceError(
            f"The adapted model calls {share:.0%} of the unlabelled posts {name!r}, so it was not kept. Check that "
            "the posts are about the target, add other source targets, or code some posts and use cosd train."
        )


def compare(
    logits: dict[str, Tensor], rows: Sequence[Example], labels: LabelSet, are_coded: bool, summary: Summary
) -> None:
    """`logits` are those before and after, for a coded sample of the destination or else for held-out source rows."""
    predicted = {name: each.argmax(1).tolist() for name, each in logits.items()}
    summary.scores = {name: score_labels(each, rows, labels) for name, each in predicted.items()}
    if not are_coded:
        summary.scored_on = f"{len(rows):,} held-out rows of the source, not of the new target"
        summary.findings.append("The gain is unverified. Code about 100 of the posts and pass them as --coded.")
        return
    summary.scored_on = f"{len(rows):,} coded destination rows"
    before, after = map(headline, summary.scores.values())
    if after < before:
        summary.findings.append("On the coded sample, adapting did not help.")
    points = margin(predicted[summary.saved], rows, labels)
    summary.findings.append(f"With {len(rows):,} rows, each score is uncertain by about {points:.0f} points.")
