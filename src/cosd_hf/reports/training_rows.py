"""The user's own training files, since a checkpoint holds none of their text."""

from dataclasses import replace
from typing import Any

from ..data.columns import ReadOptions
from ..data.examples import Example, read_coded
from ..models.errors import StanceError


def read_training_rows(
    files: Any, layout: ReadOptions, config: Any = None, only_target: str | None = None
) -> list[Example]:
    """With a model's `config`, the files must be the very ones that it was trained on."""
    examples, hashes = read_coded(files, replace(layout, shared=True), only_target or (config and config.only_target))
    if config is not None and hashes != list(config.data_hashes)[: len(hashes)]:
        raise StanceError(
            "--examples: these are not the rows that the model was trained on. Give the same files in the same "
            "order, with the same column, --target and --labels flags."
        )
    return [each for each in examples if each.split != "test"]
