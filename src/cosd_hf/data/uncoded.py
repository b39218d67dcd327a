"""Posts without labels, for adapting and distilling. A label column is never looked at."""

import heapq
import random
from collections.abc import Callable
from typing import Any

from ..models.errors import StanceError
from ..models.labels import target_key
from .columns import ReadOptions
from .examples import Example, Posts

NO_LABEL = -1


def read_uncoded(
    source: Any,
    layout: ReadOptions,
    least: int,
    most: int,
    seed: int,
    only_target: Callable[[], str | None] = lambda: None,
) -> list[Example]:
    """The different posts, or a random `most` of them. Memory is bounded by `most`, not by the file."""
    posts, chooser = Posts(source, layout, needs_target=False), random.Random(seed)
    posts.fall_back_on(only_target)
    pairs = ((text, posts.required(n, text, target)) for n, _, text, target, post in posts.checked() if text and post)
    kept = sorted(heapq.nsmallest(most, enumerate(pairs), key=lambda _: chooser.random()))
    different: dict[tuple[str, str], Example] = {}
    for _, (text, target) in kept:
        different.setdefault((" ".join(text.split()), target_key(target)), Example(text, target, NO_LABEL))
    if len(different) < least:
        raise StanceError(f"{posts.table.name} has {len(different)} different posts. Give at least {least}.")
    return list(different.values())
