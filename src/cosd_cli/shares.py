"""Each class's share by target, group and period."""

import json
from argparse import ArgumentParser
from dataclasses import asdict
from typing import Any

from .options import CHOSEN_TARGET, add_examples, add_grouping, add_layout, add_overwrite


def add_arguments(parser: ArgumentParser) -> None:
    add_grouping(parser)
    parser.add_argument(
        "--coded", action="append", metavar="FILE", help="a coded random sample, which corrects the shares; repeatable"
    )
    parser.add_argument("--unit-column", metavar="COLUMN", help="a column of authors, who then count once each")
    add_examples(parser, "whose rows do not correct the others")
    parser.add_argument("--json", dest="as_json", action="store_true")
    parser.add_argument("--output", help="also write the table to a file")
    parser.add_argument("--plot", metavar="FILE", help="a .png, .svg or .pdf file")
    add_overwrite(parser)
    add_layout(parser, target_help=CHOSEN_TARGET)


def run(as_json: bool = False, **options: Any) -> str:
    from cosd_hf.reports.shares import shares

    result = shares(**options)
    return json.dumps(asdict(result), indent=2) if as_json else str(result)
