"""Which column is which, and what a label means."""

import logging
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..models.errors import StanceError, shown
from ..models.labels import STANCE_IDS

logger = logging.getLogger(__name__)
# For each role, tiers of names. An earlier tier wins; two columns in one tier are ambiguous.
_NAMES = {
    "text": ["text tweet post sentence comment argument body content message fulltext tweettext posttext commenttext"],
    "target": ["target target1 stancetarget textpair", "topic claim motion"],
    "label": ["stance stance1 stancelabel", "label labels annotation gold goldlabel"],
    "split": ["split set"],
}
_NAMES["text"].append("texts tweets posts sentences comments")
_SPELLINGS = {
    "favor": "favor favour favors favours infavor infavour pro for support supports supporting agree argumentfor",
    "against": "against con contra anti oppose opposes opposed opposing disagree undermine argumentagainst",
    "none": "none neutral neither nostance noargument unrelated",
}
SPELLINGS: dict[str, int | None] = {
    spelling: STANCE_IDS[stance] for stance, spellings in _SPELLINGS.items() for spelling in spellings.split()
} | {"": None, "uncoded": None}
HEADER_ROWS = 50  # Title rows may push the header down this far.


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table, where its own names and contents do not settle it.

    Attributes:
        target: One target for every row.
        labels: What the file's labels mean: `"0=against,1=favor,2=none"`, or the same as a dict.
        split_column: The empty string ignores a column that is named like one.
        escape: Whether CSV cells that look like formulas carry an apostrophe.
        shared: The column flags may be meant for another file of the command, so the usual names still count.
    """

    text_column: str | None = None
    target_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None
    target: str | None = None
    labels: str | Mapping[Any, str] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    escape: bool = True
    shared: bool = False

    def __post_init__(self) -> None:
        label_meanings(self.labels)
        if self.target is not None and not self.target.strip():
            raise StanceError("--target is empty. Say what the stance is about, as in --target 'wind power'.")

    def tiers(self, role: str) -> list[list[str]]:
        given = getattr(self, f"{role}_column")
        usual = [tier.split() for tier in _NAMES[role]]
        return usual if given is None else [[plain(given)], *(usual if self.shared else [])]

    def roles_in(self, cells: Sequence[Any]) -> int:
        names = {plain(cell) for cell in cells} - {""}
        return sum(any(names.intersection(tier) for tier in self.tiers(role)) for role in _NAMES)


def plain(name: Any) -> str:
    """Without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(name)).lower())


def find_header(rows: Sequence[Sequence[Any]], layout: ReadOptions) -> int:
    """The row that names the most columns we know. Title rows are narrower than it; data rows are not."""
    widths = [sum(bool(str(cell).strip()) for cell in row) for row in rows]
    known = [(layout.roles_in(row), min(width, 2), -i) for i, (row, width) in enumerate(zip(rows, widths, strict=True))]
    for roles, _, index in sorted(known, reverse=True):
        if roles > 1 or (roles and max(widths[:-index], default=0) < widths[-index]):
            return -index
    return next(index for index, width in enumerate(widths) if width >= min(max(widths), 2))


def find_column(place: str, columns: Sequence[str], role: str, layout: ReadOptions, needed: bool = True) -> int | None:
    given = getattr(layout, f"{role}_column")
    if given == "":
        return None
    if given is not None and columns.count(given) == 1:
        return columns.index(given)
    for tier in layout.tiers(role):
        found = [index for index, name in enumerate(columns) if plain(name) in tier]
        if len(found) > 1:
            names = " and ".join(repr(columns[index]) for index in found)
            raise StanceError(f"{place}: both {names} could be the {role}. Choose one with --{role}-column.")
        if found:
            if given is not None and plain(given) not in tier:
                logger.info(f"{place} has no column {given!r}, so its {role} is taken from {columns[found[0]]!r}.")
            return found[0]
    if (given is None or layout.shared) and not needed:
        return None
    remedy = f"Name it with --{role}-column" + (", or give all rows one with --target" if role == "target" else "")
    raise missing_column(place, columns, f"{role} column" if given is None else f"column {given!r}", remedy)


def missing_column(place: str, columns: Sequence[str], wanted: str, remedy: str) -> StanceError:
    found = ", ".join(f"{shown(name)}" for name in columns[:20])
    return StanceError(f"{place}: no {wanted} among {found}. {remedy}.")


def label_key(value: Any) -> str:
    text = unicodedata.normalize("NFKC", str(value)).strip().replace("−", "-")
    return str(int(float(text))) if re.fullmatch(r"[-+]?\d{1,9}(\.0*)?", text) else plain(text) or text


def label_meanings(labels: str | Mapping[Any, str] | None) -> dict[str, int | None]:
    """Every known spelling and the user's own, by `label_key`. `None` stands for a row that is not coded."""
    pairs = [each.rpartition("=")[::2] for each in labels.split(",")] if isinstance(labels, str) else None
    meanings = dict(SPELLINGS)
    for value, stance in pairs or dict(labels or {}).items():  # type: ignore[arg-type]
        if not str(value).strip() or not plain(stance) or plain(stance) not in SPELLINGS:
            raise StanceError(f"--labels: cannot read '{value}={stance}'. Write it like 0=against,1=favor,2=none.")
        meanings[label_key(value)] = SPELLINGS[plain(stance)]
    return meanings
