"""F_avg as an `evaluate` module. `evaluate.load` reads these imports as text: keep them one to a line."""

import json
from typing import Any

import datasets
import evaluate

from .scores import stance_scores

_CITATION = """@inproceedings{mohammad-etal-2016-semeval,
  title = {{SemEval}-2016 Task 6: Detecting Stance in Tweets},
  author = {Mohammad, Saif and Kiritchenko, Svetlana and Sobhani, Parinaz and Zhu, Xiaodan and Cherry, Colin},
  booktitle = {Proceedings of SemEval-2016},
  year = {2016}
}"""


class FAvg(evaluate.Metric):
    """The mean of the F1 of favor and of against. Labels are names or the ids 0 favor, 1 against, 2 none.

    Other `classes`, and `ordinal=True` for a scale, can be given when the metric is loaded or to `compute`.
    """

    def __init__(self, *args: Any, classes: Any = None, ordinal: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.classes, self.ordinal = classes, ordinal

    def _info(self) -> evaluate.MetricInfo:
        label = text = datasets.Value("string")
        return evaluate.MetricInfo(
            description=FAvg.__doc__,
            citation=_CITATION,
            inputs_description="predictions, references: stance names or ids. targets: optional, one for each row.",
            features=datasets.Features({"predictions": label, "references": {"label": label, "target": text}}),
        )

    # `evaluate` has no optional columns, so a target is stored inside its reference.
    def add_batch(self, *, predictions: Any = None, references: Any = None, targets: Any = None) -> None:
        """Add rows."""
        if predictions is None or references is None:
            raise ValueError("Pass both predictions and references.")
        references = _with_targets(references, targets)
        super().add_batch(predictions=[_stored(each) for each in predictions], references=references)

    def add(self, *, prediction: Any = None, reference: Any = None, target: str | None = None, **plural: Any) -> None:
        """Add one row. `evaluate.combine` passes it under the plural names."""
        prediction, reference = plural.get("predictions", prediction), plural.get("references", reference)
        self.add_batch(predictions=[prediction], references=[reference], targets=[plural.get("targets", target)])

    def compute(self, *, predictions: Any = None, references: Any = None, targets: Any = None, **kwargs: Any) -> Any:
        """Score these rows together with all that were added."""
        if predictions is not None or references is not None:
            self.add_batch(predictions=predictions, references=references, targets=targets)
            targets = None
        return super().compute(targets=targets, **kwargs)

    def _compute(
        self, predictions: Any, references: Any, targets: Any = None, classes: Any = None, ordinal: bool = False
    ) -> dict[str, Any]:
        references = list(references)
        stored = [each["target"] for each in references]
        if targets is None and any(stored):
            if not all(stored):
                raise ValueError("Some rows came with a target and some without. Pass targets for all or for none.")
            targets = stored
        labels = [json.loads(each) for each in predictions], [json.loads(each["label"]) for each in references]
        return stance_scores(*labels, targets, self.classes if classes is None else classes, ordinal or self.ordinal)


def _stored(label: Any) -> str:
    """Names and ids are kept apart until `compute`, which may be the first to know the classes."""
    return json.dumps(label.item() if hasattr(label, "item") else label, default=repr)


def _with_targets(references: Any, targets: Any) -> list[dict[str, Any]]:
    if targets is not None and len(targets) != len(references):
        raise ValueError(f"Got {len(targets)} targets for {len(references)} references. Pass one for each row.")
    targets = [None] * len(references) if targets is None else targets
    return [
        {"label": _stored(r), "target": "" if t is None else str(t)} for r, t in zip(references, targets, strict=True)
    ]
