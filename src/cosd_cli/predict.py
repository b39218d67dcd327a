"""Label a file."""

import logging
from argparse import ArgumentParser
from typing import Any

from .options import TABLE, add_exact, add_layout, add_model, add_overwrite

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="FILE", help=TABLE)
    add_model(parser)
    add_exact(parser)
    parser.add_argument("--output", help="a .csv, .tsv, .jsonl, .parquet or .xlsx file (default: CSV on stdout)")
    add_overwrite(parser)
    parser.add_argument("--min-confidence", type=float, metavar="P", help="label less certain rows 'unsure'")
    parser.add_argument("--wide", action="store_true", help="with several targets: columns for each, not rows")
    add_layout(parser)


def run(output: str = "-", **options: Any) -> None:
    from cosd_hf.labeling.predict import predict

    statuses = predict(output=output, **options)
    logger.info(f"{sum(statuses.values()):,} rows: " + ", ".join(f"{n:,} {status}" for status, n in statuses.items()))
