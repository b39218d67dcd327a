"""What a label in a file means. Spellings match exactly, apart from case and spacing."""

import re
import shlex
import unicodedata
from collections.abc import Mapping
from itertools import islice
from typing import Any

from ..models.errors import StanceError
from .columns import ReadOptions
from .paths import Column
from .table import Table, cell_text

_SYNONYMS = {
    "favor": "favour favors favours infavor infavour pro for support supports supporting agree argumentfor",
    "against": "con contra anti oppose opposes opposed opposing disagree undermine argumentagainst",
    "none": "neutral neither nostance no-stance noargument unrelated",
}
_PAIR = re.compile(r"(.+?)=([^,=]+)(?:,|$)")  # A value may have a comma of its own: "1,00=favor".


def label_key(value: Any) -> str:
    value = value if not isinstance(value, list) or len(value) > 1 else next(iter(value), None)  # As coding tools save.
    text = re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", cell_text(value)).lower()).replace("−", "-")
    return str(int(whole[1])) if (whole := re.fullmatch(r"([-+]?\d{1,9})(\.0*|,00?)?", text)) else text


def label_meanings(layout: ReadOptions, own_names: Mapping[str, str] | None = None) -> dict[str, int | None]:
    """Class ids by `label_key`, with `None` for "not coded". `own_names` are what the file calls its numbers."""
    classes, labels = layout.label_set, layout.labels or {}
    known: dict[str, int | None] = {"": None, "uncoded": None}
    known |= {word: i for i, name in enumerate(classes) for word in _SYNONYMS.get(label_key(name), "").split()}
    known |= {label_key(name): index for index, name in enumerate(classes)}
    pairs = _PAIR.findall(labels) if isinstance(labels, str) else labels.items()
    given = {label_key(value): label_key(name) for value, name in pairs}
    left_over = isinstance(labels, str) and _PAIR.sub("", labels)
    if left_over or len(given) < len(pairs) or "" in given or not {*given.values()} <= known.keys() - {""}:
        raise StanceError(f"--labels: cannot read {labels!r}. Give each VALUE=CLASS once, with {', '.join(classes)}.")
    meanings = known | {value: known[name] for value, name in given.items()}
    names = {key: label_key(name) for key, name in (own_names or {}).items() if key not in given}
    meanings |= {key: meanings[name] for key, name in names.items() if name in meanings}
    return {key: meaning for key, meaning in meanings.items() if names.get(key, key) in meanings}


def unknown_label(
    table: Table, number: int, column: Column, meanings: Mapping[str, Any], layout: ReadOptions
) -> Exception:
    """For the first row with such a label. It lists the file's values, and never says what one means."""
    own, cells = table.label_names.get(column.name, {}), (column.of(row) for _, row in islice(table.records(), 10**6))
    texts = {label_key(cell): cell_text(cell).strip() for cell in cells}
    values = {own.get(key, text)[:40]: key in meanings for key, text in texts.items() if key}
    unknown = [value for value, known in values.items() if not known] or [""]
    return StanceError(
        f"{table.place(number)}: unknown stance {unknown[0]!r}. Expected {', '.join(layout.label_set)} or a blank; "
        f"{column.name!r} has {', '.join(map(repr, list(values)[:20]))}. Say what yours mean with "
        f"--labels={shlex.quote(','.join(f'{value}=CLASS' for value in unknown[:10]))}, where CLASS is a class, or "
        "uncoded for a mark of a missing value such as NA or '.'. For other classes, see --classes."
    )
