"""`cosd agree`: how well several coders agree, and a sheet of the posts on which they do not."""

from pathlib import Path
from typing import Any, Unpack

import numpy as np

from ..data.coders import BLANK, Codings, read_codings
from ..data.columns import Classes, LabelMap, ReadKeywords, plain
from ..data.sources import as_sources
from ..data.table import Table
from ..data.writers import Output
from ..labeling.options import read_options
from ..metrics.agreement import alpha, coded_twice, kappas
from ..models.errors import StanceError
from .marks import DISPUTED, marked


def agree(
    data: Any,
    output: str | Path | None = None,
    *,
    all_rows: bool = False,
    overwrite: bool = False,
    target: str | None = None,
    text_column: str | None = None,
    target_column: str | None = None,
    label_column: str | None = None,
    labels: LabelMap = None,
    classes: Classes = None,
    **read: Unpack[ReadKeywords],
) -> dict[str, Any]:
    """Krippendorff's `alpha` with its 95% limits `low` and `high`, and Cohen's kappa for each of the `pairs`.

    ```python
    print(cosd_hf.agree("coded.xlsx", "to-settle.xlsx", coders=["first", "second"])["alpha"])
    ```

    Args:
        data: A table with a column for each coder or a row for each coder and post, or a list with a table a coder.
        output: A file for the posts that the coders disagree on, with an empty `stance` column.
        all_rows: Write the other posts too, with their `stance` filled in.
        read: `coders` are the coders' columns, or some of the names in `coder_column`. `id_column` tells one post from
            another, instead of its text.
    """
    if all_rows and output is None:
        raise StanceError("--all-rows needs a file to write. Name one with --output.")
    columns = {"text_column": text_column, "target_column": target_column, "label_column": label_column}
    layout = read_options(target=target, labels=labels, classes=classes, **columns, **read)
    with Output(output, overwrite, [*as_sources(data), read.get("targets")], layout.escape) as destination:
        codings = read_codings(data, layout)
        if not (compared := coded_twice(codings.labels)).any():
            raise StanceError(
                f"{codings.posts.name}: no post has labels by two coders. Give them the same posts, with the same "
                "texts and targets, or match the posts with --id-column."
            )
        is_disputed = (codings.votes > 0).sum(1) > 1
        if output is not None:
            _write_sheet(destination, codings, is_disputed, all_rows)
    return {
        **dict(zip(("alpha", "low", "high"), alpha(codings.labels, codings.classes), strict=True)),
        "level": "ordinal" if codings.classes.ordinal else "nominal",
        "coders": codings.coders,
        "posts": int(compared.sum()),
        "disagreements": int(is_disputed.sum()),
        "coded_once": int(((codings.labels != BLANK).sum(1) == 1).sum()),
        "pairs": kappas(codings.labels, codings.coders, codings.classes),
    }


def _write_sheet(destination: Output, codings: Codings, is_disputed: np.ndarray, all_rows: bool) -> None:
    """Disputed rows on their own are marked, since they must not pass for a random sample."""
    posts, rows = codings.posts, []
    for number, ((_, cells), labels) in enumerate(zip(posts.records(), codings.labels, strict=True), 1):
        if all_rows or is_disputed[number - 1]:
            settled = None if is_disputed[number - 1] else codings.name_of(labels.max())
            post = marked(None if all_rows else DISPUTED, number)
            rows.append([post, *cells, *map(codings.name_of, labels), settled])
    # The prefix keeps a coder's column, such as `stance_1`, from being read as the label.
    names = [name if plain(name).startswith("coder") else f"coder_{name}" for name in codings.coders]
    sheet = Table(
        posts.name, ["post_row", *posts.columns], lambda: enumerate((r[: len(posts.columns) + 1] for r in rows), 1)
    )
    added: dict[str, type] = dict.fromkeys([*names, "stance"], str)
    destination.check_fits(sheet, len(added))
    destination.write(sheet, sheet.columns, added, rows, mark=True)
