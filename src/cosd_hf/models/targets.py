"""The targets that a model knows, and what a checkpoint may say of them."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence

from .errors import StanceError, shown
from .labels import target_key
from .words import piece_spans, points_at_someone

_MOST_WORDS, _MOST_CHARACTERS = 3, 40
_SENTENCE = re.compile(
    r"[!?:;\"“”(。！？，]|\w\w\.(?:\s|$)|\d{5}|\d[ -]\d|\d\w?\s+\w+\s+\w"  # Punctuation; a phone or house number.
    r"|\b(?:i|he|she|we|they|my|is|are|was|were|has|have|had|got|does|did|should|must|says|said|lives)\b"
)


def is_name(target: str) -> bool:
    """A column of claims can hold whole posts. Only what is plainly a short name may be saved."""
    short = len(target) <= _MOST_CHARACTERS and len(piece_spans(target)) <= _MOST_WORDS
    return short and not points_at_someone(target) and not _SENTENCE.search(target_key(target))


def digest(target: str) -> str:
    """Stands for a target that may not be named."""
    return "sha256:" + hashlib.sha256(target_key(target).encode("utf-8", "replace")).hexdigest()


def wordings_of(targets: Iterable[str] | Mapping[str, str]) -> dict[str, str]:
    """Several targets: each one's name in the results, and the wording that the model reads."""
    pairs = list(targets.items()) if isinstance(targets, Mapping) else [(each, each) for each in targets]
    if not pairs:
        raise StanceError("the list of targets is empty. Name one or more, as in target=['wind power', 'coal'].")
    seen = set()
    for name, wording in pairs:
        for what, each in (("one of the targets", name), (f"the wording of {shown(name)}", wording)):
            if not isinstance(each, str) or not each.strip():
                raise StanceError(f"{what} is {shown(each)}. Give each as a string that is not empty.")
        if target_key(name) in seen:
            raise StanceError(
                f"the target {shown(name)} is named twice. Every text gets every target, so name each once."
            )
        seen.add(target_key(name))
    return dict(pairs)


class KnownTargets:
    """Looks targets up regardless of case and spacing."""

    def __init__(self, names: Sequence[str], fitted: Sequence[str] | None) -> None:
        self._spellings = {target_key(name): name for name in names}
        self._ids = {target_key(name): index for index, name in enumerate(fitted or ())}
        self._is_general = fitted is None

    def id_of(self, target: str) -> int:
        """Its place among the targets that have weights of their own, or -1."""
        key = target_key(target)
        return self._ids[key] if key in self._ids else self._ids.get(digest(target), -1)

    def is_unseen(self, target: str) -> bool:
        return not self._is_general and self.id_of(target) < 0

    def spelling(self, target: str) -> str:
        """As in training, if it was there."""
        return self._spellings.get(target_key(target), target)
