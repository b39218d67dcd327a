"""Coded rows as votes: a post that several coders labelled has a row for each label."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..models.errors import shown
from ..models.labels import target_key
from .coders import as_coded, has_coders, read_codings
from .columns import ReadOptions
from .examples import CodedPosts, Example, read_coded
from .sources import open_table


@contextmanager
def rereading() -> Iterator[None]:
    """Some files are read more than once, and only one reading should say what it finds."""
    loggers = [logging.getLogger(f"{__package__}.{name}") for name in ("columns", "examples", "targets")]
    silence = lambda _: False  # noqa: E731
    for logger in loggers:
        logger.addFilter(silence)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(silence)


def open_votes(source: Any, layout: ReadOptions, needs_target: bool = False) -> CodedPosts:
    """A row for each coder and post is a vote as it stands, so it has one hash with or without --coder-column."""
    table = open_table(source, layout)
    if layout.coders is not None and has_coders(table, layout):
        with rereading():
            table, layout = read_codings(table, layout).by_vote(), as_coded(layout)
    return CodedPosts(table, layout, needs_target)


def read_votes(data: Any, layout: ReadOptions, only_target: str | None = None) -> tuple[list[Example], list[str]]:
    """What training reads, and so what has to be read again to find a model's hashes."""
    return read_coded(data, layout, only_target, open_votes)


def votes_by_post(examples: Sequence[Example]) -> list[list[Example]]:
    posts = defaultdict(list)
    for each in examples:
        posts[" ".join(each.text.split()), " ".join(each.context.split()), target_key(each.target)].append(each)
    return list(posts.values())


def conflicts_in(posts: list[list[Example]]) -> str:
    """A sentence on the posts with more than one label, if there are any."""
    split = [votes[0] for votes in posts if len({each.label for each in votes}) > 1]
    if not split:
        return ""
    return f"The labels of {len(split):,} of the {len(posts):,} posts conflict, as those of {shown(split[0].text)} do."


def majority_label(labels: list[int], lot: random.Random) -> int:
    """A tie goes by lot, since the order of the rows would always favour one class or coder."""
    return Counter(lot.sample(labels, len(labels))).most_common(1)[0][0]
