"""A row's result in a few bytes, and labelling rows without repeating work."""

import math
import struct
from collections.abc import Sequence
from itertools import repeat
from typing import Any

from xxhash import xxh3_128_digest

from ..models.errors import StanceError
from ..models.inputs import Query
from ..models.labels import UNSURE, LabelSet
from ..models.predictor import Prediction, Predictor

STATUSES = (
    *("ok", "truncated", "unseen_target", "unseen_target;truncated"),
    *("unreadable", "not_a_post", "empty_text", "missing_target", "target_too_long", "invalid_scores", "text_too_long"),
)
Question = Query | str  # The string is the status of a row that has no text to label.
_REMEMBERED = 50_000


def added_columns(classes: LabelSet) -> dict[str, type]:
    return {"predicted_stance": str, **{f"p_{name}": float for name in classes}, "status": str, "evidence": str}


def bytes_of(question: Question) -> bytes:
    """Different for any two questions."""
    if not isinstance(question, str):
        text, target, context = question
        question = f"{len(text)} {len(target)} {len(context)} {text}{target}{context}"
    return question.encode("utf-8", "replace")


class Records:
    """A record is the index of a status, each class's probability, and the offsets of a long text's evidence."""

    def __init__(self, classes: LabelSet) -> None:
        self.names, self.layout = classes.names, struct.Struct(f"<B{len(classes)}f2I")

    def of(self, prediction: Prediction) -> bytes:
        if not math.isfinite(sum(prediction.probabilities)):
            return self.unlabelled("invalid_scores")
        span = prediction.reading.evidence if prediction.reading else (0, 0)
        return self.layout.pack(prediction.truncated + 2 * prediction.unseen_target, *prediction.probabilities, *span)

    def unlabelled(self, status: str) -> bytes:
        return self.layout.pack(STATUSES.index(status), *[math.nan] * len(self.names), 0, 0)

    def cells(self, record: tuple[Any, ...], question: Question, min_confidence: float) -> list[Any]:
        """Those of `added_columns`."""
        status, scores, (start, end) = STATUSES[record[0]], record[1:-2], record[-2:]
        if math.isnan(best := max(scores)):
            return [None, *[None] * len(scores), status, None]
        label = UNSURE if best < min_confidence else self.names[scores.index(best)]
        evidence = question.text[start:end] if end and isinstance(question, Query) else None
        return [label, *map(round, scores, repeat(6)), status, evidence]


class Labeller:
    """Labels chunks of rows. It remembers at least the last 50,000 different pairs, so a retweet costs nothing."""

    def __init__(self, predictor: Predictor, records: Records) -> None:
        self.predictor, self._records = predictor, records
        self._recent: dict[bytes, bytes] = {}
        self._older: dict[bytes, bytes] = {}

    def label(self, questions: Sequence[Question], known: bytes | None = None) -> bytes:
        """The chunk's records. Those `known` from an earlier run are only remembered, as that run did."""
        if len(self._recent) >= _REMEMBERED:
            self._recent, self._older = {}, self._recent
        recent, size = self._recent, self._records.layout.size
        targets = {each.target for each in questions if isinstance(each, Query)}
        problems = {target: self._problem(target) for target in targets}
        digests: list[bytes] = []
        new: dict[bytes, Any] = {}
        for index, each in enumerate(questions):
            digests.append(digest := xxh3_128_digest(bytes_of(each)))
            if digest in recent:
                continue
            if digest in self._older:
                recent[digest] = self._older[digest]
            elif known is not None:
                recent[digest] = known[index * size : (index + 1) * size]
            elif problem := (each if isinstance(each, str) else problems[each.target]):
                recent[digest] = self._records.unlabelled(problem)
            else:
                new[digest] = each
        for digest, prediction in zip(new, self.predictor.predict(new.values()), strict=True):
            recent[digest] = self._records.of(prediction)
        return b"".join([recent[digest] for digest in digests])

    def _problem(self, target: str) -> str | None:
        if not target:
            return "missing_target"
        try:
            self.predictor.query("text", target)
        except StanceError:
            return "target_too_long"
        return None
