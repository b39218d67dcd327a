"""The user's own training files, since a checkpoint holds none of their text."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ..data.columns import ReadOptions, plain
from ..data.examples import CodedPosts, Example, read_coded
from ..data.sources import open_table
from ..data.table import Table
from ..data.targets import label_column_names, several_label_columns
from ..data.votes import open_votes, rereading
from ..models.configuration_stance import StanceConfig
from ..models.errors import StanceError
from ..models.labels import target_key
from ..models.words import post_key
from .chosen_targets import keeping_own_targets


class KnownFile(NamedTuple):
    """A file that a model knows by its hash, and how it was read then. A validation file has no `training` rows."""

    layout: ReadOptions
    training: list[Example]
    validated: bool


def read_training_rows(
    files: Any, layout: ReadOptions, config: StanceConfig | None = None, only_target: str | None = None
) -> list[Example]:
    """With a model's `config`, the files must be the very ones that it was trained on."""

    def opened(source: Any, layout: ReadOptions, needs_target: bool) -> CodedPosts:
        table = open_table(source, layout)
        known = recognise(table, layout, config, only_target)
        return open_votes(table, known.layout if known else keeping_own_targets(table, layout), needs_target)

    only_target = only_target or (config.only_target if config else None)
    examples, hashes = read_coded(files, replace(layout, shared=True), only_target, opened)
    hashes = [each for each in hashes if config is not None and each not in config.validation_hashes] or hashes
    if config is not None and hashes != list(config.data_hashes)[: len(hashes)]:
        raise StanceError(
            "--examples: these are not the rows that the model was trained on. Give the same files in the same "
            "order, with the same column, --target, --targets, --labels and --coders flags."
        )
    return _without_test(examples)


def find_training_rows(tables: Iterable[Table], layout: ReadOptions, config: StanceConfig | None) -> list[Example]:
    """Those of the files that the model knows. The others need not be coded at all."""
    found = (recognise(table, replace(layout, shared=True), config) for table in tables)
    return [row for known in found if known for row in known.training]


def recognise(
    table: Table, layout: ReadOptions, config: StanceConfig | None, only_target: str | None = None
) -> KnownFile | None:
    """A hash is of all the targets that were trained on, whichever of them `layout` picks."""
    if config is None or not config.data_hashes:
        return None
    for reading in _readings(table, layout, config):
        with suppress(StanceError), rereading():
            posts = open_votes(table, reading)
            posts.fall_back_on(lambda: only_target or config.only_target)
            examples = posts.examples()
            trained, validated = posts.hash in config.data_hashes, posts.hash in config.validation_hashes
            if trained or validated:
                return KnownFile(reading, _without_test(examples) if trained else [], validated)
    return None


def _readings(table: Table, layout: ReadOptions, config: StanceConfig) -> Iterator[ReadOptions]:
    """The flags as they are, and then with each `--target` that training may have had."""
    yield layout
    own = replace(layout, target=None, several=())
    if layout.target or (layout.several and layout.targets):  # Else the rows have kept their own targets already.
        yield own
    if len(layout.several) == 1:
        yield replace(own, target=layout.several[0])
    for targets in _targets_with_columns(table, layout, config):
        yield replace(own, several=targets, label_column=None)


def _targets_with_columns(table: Table, layout: ReadOptions, config: StanceConfig) -> list[tuple[str, ...]]:
    """Those that the model names, and all that the file has labels for."""
    worded = {target_key(wording): name for name, wording in (layout.targets or {}).items()}
    names = [worded.get(target_key(each), each) for each in config.targets]
    by_column = {column: name for name in names for column in label_column_names(name)}
    coded = several_label_columns(table, layout)
    in_file = tuple(
        by_column.get(plain(each), each) for each in table.columns if plain(each) in by_column or each in coded
    )
    in_model = tuple(name for name in names if name in in_file)
    return [each for each in dict.fromkeys([in_model, in_file]) if each]


def _without_test(examples: list[Example]) -> list[Example]:
    return [each.named for each in examples if each.split != "test"]


def copy_key(text: str, target: str) -> tuple[str, str]:
    """Equal for a training post and its copies."""
    return post_key(text), target_key(target)
