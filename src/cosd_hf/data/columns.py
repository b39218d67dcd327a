"""Which column is which."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypedDict

from ..models.errors import StanceError, shown
from ..models.labels import LabelSet, target_key
from ..models.marks import MISSING, PRINTED_DATA
from .paths import Column, columns_at_path, nested_columns, own_columns, path_advice, text_in
from .table import Table, cell_text

logger = logging.getLogger(__name__)
_TEXT = "text tweet post sentence comment argument body content message fulltext tweettext posttext commenttext"
# For each role, tiers of names. An earlier tier wins; two columns in one tier are ambiguous.
NAMES = {
    "text": [_TEXT, "texts tweets posts sentences comments"],
    "target": ["target target1 stancetarget textpair topicstr", "topic claim motion"],
    "context": ["context"],
    "label": ["stance stance1 stancelabel", "label labels annotation gold goldlabel"],
    "split": ["split set"],
}
HEADER_ROWS = 50  # Title rows may push the header down this far.
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+|[kKM])?|\d{4}-\d\d-\d\d[\d\sT:.+Z-]*|(?i:true|false)")
_WORD = re.compile(r"[\w.-]*", re.ASCII)
_ADD_HEADER = "If the file has no header, add a first row that names its columns"
_YEAR = re.compile(r"(19|20)\d\d")
Classes = str | Sequence[Any] | LabelSet | None
Targets = str | Iterable[str] | Mapping[str, str] | None  # One, several, or their names and wordings.
LabelMap = str | Mapping[Any, Any] | None


class ReadKeywords(TypedDict, total=False):
    """The `ReadOptions` that are seldom needed."""

    targets: Any
    context_column: str | None
    split_column: str | None
    coders: str | Sequence[str] | None
    coder_column: str | None
    id_column: str | None
    ordinal: bool
    encoding: str | None
    delimiter: str | None
    sheet: str | None
    escape: bool


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table, where its own names and contents do not settle it."""

    text_column: str | None = None
    target_column: str | None = None
    context_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None  # The empty string ignores a column that is named like one.
    coders: str | Sequence[str] | None = None  # Their columns, or some of the names in a column of coders.
    coder_column: str | None = None
    id_column: str | None = None
    target: str | None = None  # One target for every row.
    several: Sequence[str] = ()  # Or several.
    targets: Mapping[str, str] | None = None  # Names, and the wordings that the model reads.
    labels: LabelMap = None  # What the file's labels mean: "0=against,1=favor,2=none", or the same as a dict.
    classes: Classes = None
    ordinal: bool = False
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    escape: bool = True  # CSV cells that look like formulas carry an apostrophe.
    shared: bool = False  # The column flags may be meant for another file, so the usual names still count.

    def __post_init__(self) -> None:
        if self.target is not None and not (isinstance(self.target, str) and self.target.strip()):
            raise StanceError(f"--target is {shown(self.target)}. Name one target, as in --target 'wind power'.")

    @property
    def label_set(self) -> LabelSet:
        return LabelSet.of(self.classes, self.ordinal)

    @property
    def names_coders(self) -> bool:
        return any(flag is not None for flag in (self.coders, self.coder_column, self.id_column))

    @property
    def named_targets(self) -> list[str]:
        """Those that the flags name, as opposed to the rows."""
        return [self.target] if self.target else list(self.several or self.targets or ())

    def wording(self, target: str) -> str:
        return self._wordings.get(target_key(target), target) if self.targets else target

    @cached_property
    def _wordings(self) -> dict[str, str]:
        return {target_key(name): wording for name, wording in (self.targets or {}).items()}

    def names_for(self, role: str) -> list[str]:
        """The usual names, in tiers, unless the user's own name replaces them."""
        return NAMES[role] if self.shared or getattr(self, f"{role}_column") is None else []

    def roles_in(self, cells: Sequence[Any]) -> int:
        names = {plain(cell) for cell in cells} - {""}
        known = (" ".join([plain(getattr(self, f"{role}_column") or ""), *self.names_for(role)]) for role in NAMES)
        return sum(not names.isdisjoint(each.split()) for each in known)


def plain(name: Any) -> str:
    """Without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(name)).lower())


def names_beside(columns: Sequence[str], added: Iterable[str]) -> list[str]:
    """An input column named like one of ours keeps its values under another name."""
    ours, names = set(map(plain, added)), []
    for name in columns:
        new = name
        while plain(new) in ours or (new != name and new in columns):
            new = f"input_{new}"
        if new != name:
            logger.info(f"The input's column {name!r} is kept as {new!r}.")
        names.append(new)
    return names


def find_header(rows: Sequence[Sequence[Any]], layout: ReadOptions) -> int:
    """The first row that names a column we know and is wider than the titles above it, as no data row is."""
    widths = [sum(bool(str(cell).strip()) for cell in row) for row in rows]
    known: list[int] = []
    for index, row in enumerate(rows):
        wider, roles = widths[index] > max(widths[:index], default=0), layout.roles_in(row)
        prose = known and any(str(cell)[:1] == " " for cell in row)  # "Like, comment, share" under the header "text".
        alone = roles and wider and not prose and not str(row[0])[:1].isdigit()  # Nor is "1,Yes,comment" a header.
        if alone or (roles > 1 and (wider or not widths[index - 1])):
            known.append(index)
    wide = [index for index, width in enumerate(widths) if width >= min(max(widths), 2)]
    return ([index for index in known if index in wide] or known or wide)[0]


def check_header(table: Table, layout: ReadOptions) -> Table:
    """In "I love it,post", the word is a kind of row: below it stand single words, and the texts are beside it."""
    names = [] if layout.text_column else " ".join(NAMES["text"]).split()
    if len(named := [each for each in own_columns(table) if plain(each.name) in names]) != 1:
        return table

    def values(column: Column) -> set[str]:
        return {cell_text(column.of(cells)).strip() for _, cells in table.top} - {""}

    if (kinds := values(named[0])) and all(map(_WORD.fullmatch, kinds)):
        for column in own_columns(table):
            is_name = _WORD.fullmatch(column.name.strip()) and named[0].name.strip() not in kinds
            has_texts = not all(map(_WORD.fullmatch, values(column))) and _fits(table, "text", column)
            if has_texts and not is_name and not layout.roles_in([column.name]):
                raise StanceError(
                    f"{table.name}: the row with {shown(column.name)} and {shown(named[0].name)} looks like data. "
                    f"{_ADD_HEADER}. If that row is the header, name the texts with --text-column."
                )
    return table


def columns_named(table: Table, name: str) -> list[Column]:
    """By the exact name, else by a dotted path, else regardless of case and punctuation."""
    exact = [each for each in own_columns(table) if each.name == name] or columns_at_path(table, name)
    return exact or [each for each in own_columns(table) if plain(each.name) == plain(name)]


def find_column(table: Table, role: str, layout: ReadOptions, needed: bool = True) -> Column | None:
    given, fits = getattr(layout, f"{role}_column"), partial(_fits, table, role)
    named = columns_named(table, given) if given else []
    found = [each for each in named if fits(each, chosen=True)]
    for tier in [] if named or given == "" else [set(names.split()) for names in layout.names_for(role)]:
        alike = [each for each in own_columns(table) if plain(each.name) in tier]
        # Of a path, every part must be a usual name: `tweet.full_text`, but not `quote.text`.
        alike += [each for each in nested_columns(table) if {*map(plain, each.name.split("."))} <= tier]
        named, found = named + alike, found or list(filter(fits, alike))
    found = [each for each in found if not any(each.name.startswith(f"{other.name}.") for other in found)]
    if len(found) > 1:
        names = " and ".join(repr(each.name) for each in found)
        raise StanceError(f"{table.name}: both {names} could be the {role}. Choose one with --{role}-column.")
    if found or not (needed or (given and not layout.shared)):
        return found[0] if found else None
    remedy = f"Name it with --{role}-column" + (", or give all rows one with --target." if role == "target" else ".")
    remedy += f" {named[0].name!r} holds numbers, dates, objects or lists, not {role}s." if named else ""
    remedy += f" {_ADD_HEADER}." if role == "text" and not layout.roles_in(table.columns) else ""
    if role == "text" and table.name.lower().endswith(".txt"):
        remedy += " If the whole file is one text, give its folder instead: each .txt file there is read as one."
    wanted = f"{role} column" if named or not given else f"column {given!r}"
    raise missing_column(table, wanted, remedy + path_advice(table, fits))


def _fits(table: Table, role: str, column: Column, chosen: bool = False) -> bool:
    """Short answers may be mostly numbers, so a column that was chosen, or is called "text", needs only one word."""
    values = [value for _, cells in table.top if cell_text(value := column.of(cells)).strip() not in MISSING]
    if role not in ("text", "target", "context"):
        return not any(isinstance(value, Mapping) for value in values)
    texts = [text.strip() for value in values if (text := text_in(table, value)) and not PRINTED_DATA.fullmatch(text)]
    words = [text for text in texts if not _NUMBER.fullmatch(text) or (role == "target" and _YEAR.fullmatch(text))]
    meant = (chosen or plain(column.name) == role) and (words or len(values) == 1)
    return 2 * len(texts if meant else words) >= len(values)


def missing_column(table: Table, wanted: str, remedy: str) -> StanceError:
    return StanceError(f"{table.name}: no {wanted} among {', '.join(map(shown, table.columns[:20]))}. {remedy}")
