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
    rows = (
        posts.example(number, cells, text, target, NO_LABEL)
        for number, cells, text, target, is_post in posts.checked()
        if text and is_post
    )
    different: dict[tuple[str, ...], Example] = {}
    for _, each in sorted(heapq.nsmallest(most, enumerate(rows), key=lambda _: chooser.random())):
        different.setdefault((" ".join(each.text.split()), target_key(each.target), *each.context.split()), each)
    if len(different) < least:
        raise StanceError(f"{posts.table.name} has {len(different)} different posts. Give at least {least}.")
    return list(different.values())
