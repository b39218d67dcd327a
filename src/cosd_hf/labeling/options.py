"""A command's reading options, made to agree with its model before any weights are loaded."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from difflib import get_close_matches
from typing import Any

from ..data.columns import ReadOptions
from ..data.targets import read_wordings
from ..models.configuration_stance import StanceConfig
from ..models.errors import StanceError, shown
from ..models.labels import LabelSet, target_key
from ..models.targets import wordings_of


def read_options(target: Any = None, targets: Any = None, **keywords: Any) -> ReadOptions:
    """For the keywords of a public function, which names a misspelt one."""
    known = [each.name for each in fields(ReadOptions)]
    for name in keywords.keys() - known:
        close = get_close_matches(name, [*known, "model", "output", "overwrite", "examples"], 1)
        raise TypeError(f"Unknown keyword {name!r}. " + (f"Did you mean {close[0]!r}?" if close else "Leave it out."))
    if isinstance(target, Mapping):
        if targets is not None:
            raise StanceError("Both target= and targets= give wordings. Leave one out.")
        target, targets = None, target
    elif isinstance(target, Iterable) and not isinstance(target, str | bytes):
        target, keywords["several"] = None, list(wordings_of(target))
    layout = ReadOptions(target=target, targets=None if targets is None else _wordings(targets), **keywords)
    listed = {target_key(name): name for name in layout.targets or ()}
    for name in layout.named_targets:
        if listed and target_key(name) not in listed:
            names = ", ".join([*map(shown, listed.values())][:20])
            raise StanceError(f"--target {shown(name)} is not in --targets, which has {names}. Choose one, or add it.")
    return layout


def _wordings(targets: Any) -> dict[str, str]:
    if isinstance(targets, Mapping):
        return wordings_of(targets)
    if (isinstance(targets, list | tuple | set) or hasattr(targets, "tolist")) and all(
        isinstance(each, str) for each in targets
    ):
        raise StanceError("targets= takes a table of names and wordings. Pass a list of names as target=[...].")
    return read_wordings(targets)


def with_classes_of(config: StanceConfig, layout: ReadOptions) -> ReadOptions:
    """Label ids are the model's, so `--classes` may only repeat its classes."""
    own = config.label_set
    if layout.classes is not None:
        places = [own.find(name) for name in layout.label_set]
        if set(places) != set(range(len(own))) or (layout.label_set.ordinal and places != list(range(len(own)))):
            raise StanceError(
                f"--classes is {','.join(layout.label_set)}, but the model has {','.join(own)}. Leave --classes out, "
                "and map the file's labels with --labels."
            )
        return replace(layout, classes=LabelSet.of(own, layout.label_set.ordinal))
    return replace(layout, classes=own if own != LabelSet() else None)
