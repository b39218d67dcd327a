"""A row's result in 13 bytes, and labelling rows without repeating work."""

import math
import struct
from collections.abc import Sequence
from typing import Any

from xxhash import xxh3_128_digest

from ..models.errors import StanceError
from ..models.labels import STANCES, target_key

VERDICT = struct.Struct("<B3f")  # The index of a status, then the three probabilities.
STATUSES = (
    *("ok", "truncated", "unseen_target", "unseen_target;truncated"),
    *("unreadable", "empty_text", "missing_target", "target_too_long"),
)
ADDED_COLUMNS: dict[str, type] = {"predicted_stance": str, **{f"p_{s}": float for s in STANCES}, "status": str}
UNSURE = "unsure"
Pair = tuple[str, str] | None  # `None` is a row that could not be read.
_REMEMBERED = 50_000


def _unlabelled(status: str) -> bytes:
    return VERDICT.pack(STATUSES.index(status), math.nan, math.nan, math.nan)


def added_cells(verdict: tuple[Any, ...], min_confidence: float) -> list[Any]:
    status, favor, against, none = verdict
    if math.isnan(favor):
        return [None, None, None, None, STATUSES[status]]
    best = max(favor, against, none)
    label = UNSURE if best < min_confidence else STANCES[(favor, against, none).index(best)]
    return [label, round(favor, 6), round(against, 6), round(none, 6), STATUSES[status]]


class Labeller:
    """Labels chunks of rows. It remembers at least the last 50,000 different pairs, so a retweet costs nothing."""

    def __init__(self, pipeline: Any) -> None:
        self.pipeline = pipeline
        self._recent: dict[bytes, bytes] = {}
        self._older: dict[bytes, bytes] = {}

    def label(self, pairs: Sequence[Pair], known: bytes | None = None) -> bytes:
        """The chunk's verdicts. Those `known` from an earlier run are only remembered, as that run did."""
        if len(self._recent) >= _REMEMBERED:
            self._recent, self._older = {}, self._recent
        recent = self._recent
        problems = {target: self._problem(target) for target in {pair[1] for pair in pairs if pair}}
        keys = {target: target_key(target) for target in problems}
        digests, new = [], {}
        for index, pair in enumerate(pairs):
            digest = b"" if pair is None else xxh3_128_digest(f"{keys[pair[1]]}\n{pair[0]}".encode("utf-8", "replace"))
            digests.append(digest)
            if digest in recent:
                continue
            if digest in self._older:
                recent[digest] = self._older[digest]
            elif known is not None:
                recent[digest] = known[index * VERDICT.size : (index + 1) * VERDICT.size]
            elif problem := ("unreadable" if pair is None else problems[pair[1]] if pair[0] else "empty_text"):
                recent[digest] = _unlabelled(problem)
            else:
                new[digest] = pair
        for digest, result in zip(new, self.pipeline.classify(list(new.values())) if new else [], strict=True):
            recent[digest] = VERDICT.pack(result["truncated"] + 2 * result["unseen_target"], *result["scores"].values())
        return b"".join([recent[digest] for digest in digests])

    def _problem(self, target: str) -> str | None:
        if not target:
            return "missing_target"
        try:
            self.pipeline.resolve("text", target)
        except StanceError:
            return "target_too_long"
        return None
