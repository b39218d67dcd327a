"""How every run starts and ends."""

from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..data.columns import ReadOptions
from ..data.sources import as_sources
from ..export.card import write_card
from ..export.workspace import Workspace
from ..processes import on_main_process
from .arguments import RunArguments
from .summary import Summary, settings_of
from .trainer import Trainer


def take_layout(options: dict[str, Any]) -> ReadOptions:
    """Remove the options that say how to read a table; the rest are training settings."""
    return ReadOptions(**{each.name: options.pop(each.name) for each in fields(ReadOptions) if each.name in options})


def start_run(
    arguments: RunArguments, output: str | Path | None, overwrite: bool, inputs: Iterable[Any], data: Any
) -> Trainer:
    """`data` identifies the rows, so that a resumed run can be told from another."""
    sources = [source for each in inputs if each is not None for source in as_sources(each)]
    trainer = Trainer(arguments, Workspace(output, overwrite, [*sources, arguments.encoder]))
    on_main_process(lambda: trainer.workspace.claim({**settings_of(arguments, trainer), "data": data}))
    return trainer


def finish_run(trainer: Trainer, model: Any, summary: Summary, data_hashes: list[str]) -> Any:
    model.config.data_hashes = data_hashes
    model.summary, model.card = summary, write_card(model.config, summary)
    model.requires_grad_(True).eval()
    on_main_process(lambda: trainer.workspace.publish(model))
    return model
