"""How every run starts and ends."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from ..data.columns import ReadOptions
from ..data.examples import Example
from ..data.sources import as_sources
from ..export.card import write_card
from ..export.workspace import Workspace
from ..labeling.options import read_options
from ..loading import config_of, locate
from ..models.modeling_stance import StanceModel
from ..processes import on_main_process
from .arguments import RunArguments
from .rounding_check import check_rounding
from .summary import Summary, settings_of
from .trainer import Trainer


def among[Options](kind: type[Options], keywords: dict[str, Any]) -> Options:
    """The dataclass `kind`, from those of a function's keywords that it has fields for."""
    own = {each.name: keywords[each.name] for each in fields(kind) if each.name in keywords}  # type: ignore[arg-type]
    return kind(**own)


def reading(keywords: dict[str, Any]) -> ReadOptions:
    """The same for the keywords that say how to read a table; the rare ones come as `read`."""
    own = {each.name: keywords[each.name] for each in fields(ReadOptions) if each.name in keywords}
    return read_options(**own, **keywords["read"])


def with_classes_of_start(start: str | Path | None, how: ReadOptions) -> ReadOptions:
    """Training on from a model keeps its classes, unless others are named."""
    return how if start is None or how.classes is not None else replace(how, classes=config_of(start).label_set)


@contextmanager
def running(
    arguments: RunArguments, output: str | Path | None, overwrite: bool, inputs: Iterable[Any], data: Any
) -> Iterator[Trainer]:
    """Holds the output for this run. `data` identifies the rows, so that a resumed run can be told from another."""
    sources = [source for each in inputs if each is not None for source in as_sources(each)]
    starts = [locate(each) for each in (arguments.start, arguments.encoder) if each is not None]
    with Workspace(output, overwrite, [*sources, *starts]) as workspace:
        trainer = Trainer(arguments, workspace)
        on_main_process(lambda: workspace.claim({**settings_of(arguments, trainer), "data": data}))
        yield trainer


def finish_run[Model: StanceModel](
    trainer: Trainer, model: Model, summary: Summary, data_hashes: list[str], held_out: Sequence[Example]
) -> Model:
    model.config.data_hashes = data_hashes
    model.summary, model.card = summary, write_card(model.config, summary, (each.text for each in held_out))
    check_rounding(model.requires_grad_(True).eval(), held_out, trainer)
    on_main_process(lambda: trainer.workspace.publish(model))
    return model
