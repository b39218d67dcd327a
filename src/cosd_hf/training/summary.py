"""What a run did and how well, for the terminal and for the card."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ..data.examples import Example
from ..metrics.main_scores import TITLES, main_scores, shown_score
from ..metrics.scores import same_spelling
from .arguments import RunArguments, Settings
from .trainer import Trainer


@dataclass
class Summary:
    """
    Attributes:
        scores: The metric's dict for each system, on the rows that `scored_on` describes.
        saved: The entry of `scores` that is the saved model's.
        label_counts: The rows of each class, for each target.
        findings: Sentences that the user should read.
        figures: The numbers in those sentences, by name.
    """

    settings: dict[str, Any]
    label_counts: dict[str, list[int]]
    scored_on: str
    scores: dict[str, dict[str, Any]]
    saved: str
    findings: list[str] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        titles = [TITLES[name] for name in main_scores(self.scores[self.saved])]
        lines = [f"On {self.scored_on}:", "  ".join([" " * 26, *titles])]
        for name, scores in self.scores.items():
            cells = map(str.rjust, map(shown_score, main_scores(scores).items()), map(len, titles))
            lines.append("  ".join([f"  {name:24}", *cells]) + ("  <- saved" if name == self.saved else ""))
        return "\n".join(lines + self.findings)


def settings_of(arguments: RunArguments, trainer: Trainer, used: Settings | None = None) -> dict[str, Any]:
    """All that decides a run's result, besides its data."""
    settings = {**asdict(arguments), **(used._asdict() if used else {}), "precision": trainer.precision}
    del settings["checkpoint_seconds"]
    return {**settings, "processes": trainer.accelerator.num_processes}


def count_labels(examples: Sequence[Example], classes: int) -> dict[str, list[int]]:
    targets = same_spelling(each.target for each in examples)
    counts = Counter(zip(targets, (each.label for each in examples), strict=True))
    return {target: [counts[target, label] for label in range(classes)] for target, _ in Counter(targets).most_common()}
