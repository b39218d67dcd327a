"""The user's own training files, since a checkpoint holds none of their text."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..data.columns import ReadOptions
from ..data.examples import CodedPosts, Example
from ..data.votes import open_votes, read_votes
from ..models.configuration_stance import StanceConfig
from ..models.errors import StanceError
from ..models.labels import target_key
from ..models.words import post_key


def read_training_rows(
    files: Any, layout: ReadOptions, config: StanceConfig | None = None, only_target: str | None = None
) -> list[Example]:
    """With a model's `config`, the files must be the very ones that it was trained on."""
    examples, hashes = read_votes(
        files, replace(layout, shared=True), only_target or (config.only_target if config else None)
    )
    hashes = [each for each in hashes if config is not None and each not in config.validation_hashes] or hashes
    if config is not None and hashes != list(config.data_hashes)[: len(hashes)]:
        raise StanceError(
            "--examples: these are not the rows that the model was trained on. Give the same files in the same "
            "order, with the same column, --target, --targets, --labels and --coders flags."
        )
    return [each.named for each in examples if each.split != "test"]


def recognised_rows(posts: CodedPosts, examples: list[Example], config: StanceConfig | None) -> list[Example]:
    """The training rows among a file's `examples`, if the model knows that whole file by its hash."""
    known = config is not None and posts.hash in config.data_hashes
    return [each.named for each in examples if each.split != "test"] if known else []


def find_training_rows(sources: Iterable[Any], layout: ReadOptions, config: StanceConfig | None) -> list[Example]:
    """`recognised_rows` for files that need not be coded at all."""
    if config is None or not config.data_hashes:
        return []
    rows = []
    for source in sources:
        with suppress(StanceError):
            posts = open_votes(source, replace(layout, shared=True))
            posts.fall_back_on(lambda: config.only_target)
            rows += recognised_rows(posts, posts.examples(), config)
    return rows


def copy_key(text: str, target: str) -> tuple[str, str]:
    """Equal for a training post and its copies."""
    return post_key(text), target_key(target)
