"""Draw predicted rows to code: a random sample, or those that will teach the model most."""

import logging
from argparse import ArgumentParser
from typing import Any

from .options import CHOSEN_TARGET, add_examples, add_grouping, add_layout, add_overwrite

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_grouping(parser)
    parser.add_argument(
        "--strategy",
        choices=("random", "informative"),
        help="random (the default) to correct shares, informative to train",
    )
    parser.add_argument(
        "--exclude",
        action="extend",
        nargs="+",
        metavar="FILE",
        help="earlier samples or coded files, whose rows are not drawn",
    )
    parser.add_argument("--size", type=int, metavar="N", help="default: 300")
    parser.add_argument("--seed", type=int, metavar="N", help="default: 0")
    parser.add_argument(
        "--output", help="a .xlsx file for Excel, or .csv, .tsv, .jsonl or .parquet (default: CSV on stdout)"
    )
    add_examples(parser, "whose rows are not drawn")
    add_overwrite(parser)
    add_layout(parser, target_help=CHOSEN_TARGET)


def run(**options: Any) -> None:
    from cosd_hf.reports.sampling import draw_sample

    command = "train" if options.get("strategy") == "informative" else "shares --coded"
    logger.info(f"Drew {draw_sample(**options):,} rows. Fill in their stance, then pass them to cosd {command}.")
