"""A command's reading options, made to agree with its model before any weights are loaded."""

from dataclasses import fields, replace
from difflib import get_close_matches
from typing import Any

from ..data.columns import ReadOptions
from ..models.configuration_stance import StanceConfig
from ..models.errors import StanceError
from ..models.labels import LabelSet


def read_options(**keywords: Any) -> ReadOptions:
    """For the keywords of a public function, which names a misspelt one."""
    known = [each.name for each in fields(ReadOptions)]
    for name in keywords.keys() - known:
        close = get_close_matches(name, [*known, "model", "output", "overwrite", "examples"], 1)
        raise TypeError(f"Unknown keyword {name!r}. " + (f"Did you mean {close[0]!r}?" if close else "Leave it out."))
    return ReadOptions(**keywords)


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
