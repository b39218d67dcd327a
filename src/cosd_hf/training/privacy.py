"""What a checkpoint may hold of the rows that it was trained on."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ..data.examples import Example
from ..metrics.baselines import rows_by_target
from ..models.labels import target_key
from ..models.targets import digest, is_name
from ..models.words import post_key

MIN_POSTS = 3  # Nothing that is saved comes from fewer different posts than this.
_LONG_RUN = 6  # Runs of three words; as many as eight words in a row have.
_REMEMBERED = 8  # Posts for each run, which keeps the time linear.


def near_copies(texts: Sequence[str]) -> list[int]:
    """For each text, the first of its copies: posts that share half of the shorter one's wording, or a long passage.

    So a retweet with a comment added counts as the post that it repeats.
    """
    first_with: dict[str, int] = {}
    having: dict[int, list[int]] = {}
    sizes: list[int] = []
    groups: list[int] = []
    for index, key in enumerate(map(post_key, texts)):
        words = key.split()
        runs = set(map(hash, zip(words, words[1:], words[2:], strict=False)))
        shared = Counter(other for run in runs for other in having.get(run, ()))
        copies = [other for other, n in shared.items() if n >= min(_LONG_RUN, len(runs) / 2, sizes[other] / 2)]
        original = min([first_with.setdefault(key, index), *copies])
        groups.append(index if original == index else groups[original])
        sizes.append(len(runs))
        for run in runs:
            having[run] = [*having.get(run, ())[1 - _REMEMBERED :], index]
    return groups


def common_targets(examples: Sequence[Example]) -> list[str]:
    """Those that enough different posts have, as first spelt."""
    return [
        " ".join(examples[rows[0]].target.split())
        for rows in rows_by_target(examples).values()
        if len(set(near_copies([examples[row].text for row in rows[:200]]))) >= MIN_POSTS
    ]


def target_settings(examples: Sequence[Example], fitted: Sequence[str] | None) -> dict[str, Any]:
    """A config's fields on targets. `fitted` are those with weights of their own."""
    targets = [examples[rows[0]].target for rows in rows_by_target(examples).values()]
    are_names = sum(map(is_name, targets)) >= 0.75 * len(targets)  # Among claims, a short one is a claim too.
    names = [target for target in common_targets(examples) if are_names and is_name(target)]
    by_key = {target_key(name): name for name in names}
    return {
        "targets": names,
        "only_target": names[0] if names and len(targets) == 1 else None,
        "fitted_targets": None if fitted is None else [by_key.get(target_key(each)) or digest(each) for each in fitted],
    }
