"""Why a label was given, read from the model's own output."""

import math
import re
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

from torch import Tensor

from .labels import STANCES

MAX_DELETIONS = 64  # Each costs an encoder pass, so a longer text is weighed in runs of words.


def word_weights(text: str, label: int, logits_of: Callable[[list[str]], Tensor]) -> list[dict[str, Any]]:
    """How far the label's log-odds fall when each word is deleted, in reading order."""
    words = [match.span() for match in re.finditer(r"\S+", text)]
    run = math.ceil(len(words) / MAX_DELETIONS)
    spans = [(words[i][0], words[min(i + run, len(words)) - 1][1]) for i in range(0, len(words), run)]
    logits = logits_of([text] + [text[:start] + text[end:].lstrip() for start, end in spans])
    odds = logits[:, label] - logits[:, [other for other in range(3) if other != label]].logsumexp(1)
    falls = (odds[0] - odds[1:]).tolist()
    return [{"word": text[start:end], "weight": fall} for (start, end), fall in zip(spans, falls, strict=True)]


class Explanation(dict[str, Any]):
    """A plain dict that also prints readably and shows as HTML in a notebook."""

    def _sections(self) -> list[tuple[str, list[list[str]]]]:
        stances = [stance for stance in STANCES if stance in self["logits"]]
        scores = {**self["contributions"], "total": self["logits"]}
        strongest = sorted(self["words"], key=lambda word: -abs(word["weight"]))[:8]
        sections = {
            "Scores": [["", *stances]] + [[name, *(f"{row[s]:+.2f}" for s in stances)] for name, row in scores.items()],
            f"Words (+ speaks for {self['label']})": [[f"{w['weight']:+.2f}", w["word"]] for w in strongest],
            "Topics": [[f"{t['share']:.0%}", t["stance"], ", ".join(t["words"])] for t in self.get("topics", [])],
            "Similar coded posts (share of the vote)": [
                row for group in self.get("neighbours", []) for row in _group_rows(group)
            ],
            "Views": [[f"{weight:.0%}", view] for view, weight in self.get("views", {}).items()],
        }
        return [(title, rows) for title, rows in sections.items() if rows]

    def __str__(self) -> str:
        lines = []
        for title, rows in self._sections():
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            lines += ["", title, *("  " + _printable(row, widths) for row in rows)]
        return "\n".join(lines[1:])

    def _repr_html_(self) -> str:
        scale = max(abs(word["weight"]) for word in self["words"]) or 1
        marked = " ".join(
            f'<span style="background:rgba({"0,114,178" if word["weight"] > 0 else "213,94,0"},'
            f'{0.5 * abs(word["weight"]) / scale:.2f})">{escape(word["word"])}</span>'
            for word in self["words"]
        )
        tables = "".join(
            f"<h4>{escape(title)}</h4><table>"
            + "".join("<tr>" + "".join(_CELL.format(escape(cell)) for cell in row) + "</tr>" for row in rows)
            + "</table>"
            for title, rows in self._sections()
        )
        return f'<div class="tex2jax_ignore"><p><b>{escape(self["label"])}</b>: {marked}</p>{tables}</div>'


_CELL = '<td style="text-align:left;padding:0 .6em">{}</td>'


def _group_rows(group: dict[str, Any]) -> list[list[str]]:
    shown = group["rows"][:3]
    if "texts" in group:
        lines = [f"row {row}: {text[:200]}" for row, text in zip(shown, group["texts"], strict=False)]
    else:
        lines = ["rows " + ", ".join(map(str, group["rows"][:8])) + (", ..." if len(group["rows"]) > 8 else "")]
    return [[f"{group['vote']:.0%}", group["label"], lines[0]], *(["", "", line] for line in lines[1:])]


def _printable(row: Sequence[str], widths: Sequence[int]) -> str:
    """A post's line breaks and escape codes must not steer the terminal."""
    line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line).rstrip()
