"""How well several coders agree, and the posts on which they do not."""

import json
from argparse import ArgumentParser
from typing import Any

from .options import add_coders, add_layout, add_overwrite
from .tables import aligned


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", metavar="FILE", help="one table with all coders' labels, or a table a coder")
    add_coders(parser)
    parser.add_argument("--json", dest="as_json", action="store_true")
    parser.add_argument("--output", help="write the disagreements to this file, as a sheet to settle")
    parser.add_argument("--all-rows", action="store_true", help="write the other posts too, with their labels")
    add_overwrite(parser)
    add_layout(parser)


def run(as_json: bool = False, **options: Any) -> str:
    from cosd_hf.reports.agreement import agree

    result = agree(**options)
    if as_json:
        return json.dumps(result, indent=2)
    totals = [
        [f"Krippendorff's alpha, {result['level']} (95%)", _score(result, "alpha")],
        ["Posts with two labels or more", f"{result['posts']:,}"],
        ["Disagreements", f"{result['disagreements']:,}"],
        *([["Posts with one label, left out", f"{result['coded_once']:,}"]] if result["coded_once"] else []),
    ]
    kappa = "Weighted kappa" if result["level"] == "ordinal" else "Cohen's kappa"
    pairs = [["Coders", "posts", "same label %", f"{kappa} (95%)"]] + [
        [" and ".join(pair["coders"]), f"{pair['posts']:,}", f"{100 * pair['same']:.1f}", _score(pair, "kappa")]
        for pair in result["pairs"]
    ]
    return "\n\n".join("\n".join(aligned(table)) for table in (totals, pairs))


def _score(result: dict[str, Any], name: str) -> str:
    if result[name] is None:
        return "undefined: only one class was used"
    return f"{result[name]:.2f} ({result['low']:.2f} to {result['high']:.2f})"
