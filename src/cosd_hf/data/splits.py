"""Which rows train and which validate."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from ..models.labels import target_key
from ..models.words import post_key
from .examples import Example


def validation_size(rows: int) -> int:
    """A tenth of the rows; more of a small set, where a tenth says too little, and no more than 2,000."""
    return min(max(rows // 10, min(rows // 4, 150), 1), 2000)


def copies_among(known: Sequence[Example]) -> Callable[[Example], bool]:
    """Tells whether a row is a copy of one of these. The same words in reply to another post are none."""
    parents = defaultdict(set)
    for each in known:
        parents[post_key(each.text), target_key(each.target)].add(each.context and post_key(each.context))

    def is_copy(row: Example) -> bool:
        own = parents and parents.get((post_key(row.text), target_key(row.target)))
        return bool(own and (not row.context or own & {"", post_key(row.context)}))

    return is_copy


def split_off(examples: Sequence[Example], size: int, seed: int) -> tuple[list[Example], list[Example]]:
    """Training rows and about `size` validation rows, stratified by target and stance.

    Copies of a post stay on one side, whatever their targets, and every stance keeps a training row.
    """
    copies = defaultdict(list)
    for index, example in enumerate(examples):
        copies[post_key(example.text)].append(index)
    groups = list(copies.values())
    random.Random(seed).shuffle(groups)
    groups.sort(key=lambda group: (target_key(examples[group[0]].target), examples[group[0]].label))
    left = Counter(example.label for example in examples)
    held: set[int] = set()
    owed = 0.5
    for group in groups:
        owed += len(group) * size / len(examples)
        labels = Counter(examples[index].label for index in group)
        if owed >= len(group) and all(left[label] > count for label, count in labels.items()):
            held.update(group)
            left -= labels
            owed -= len(group)
    return [e for i, e in enumerate(examples) if i not in held], [e for i, e in enumerate(examples) if i in held]
