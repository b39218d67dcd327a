"""Train DAN for a target that has no labels."""

from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any

from .options import TABLE, add_layout, add_run, refuse_model

ALIGNMENTS = ("so", "coral", "dann", "wdgrl")
METHODS = ("default", *ALIGNMENTS, *(f"d-{name}" for name in ALIGNMENTS), "d-dann-subj", "d-dann-obj")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", metavar="SOURCE", help=f"coded rows of other targets: {TABLE}")
    parser.add_argument("--unlabeled", required=True, metavar="FILE", help="posts about the new target")
    parser.add_argument("--source-target", metavar="TARGET", help="one target for every source row")
    parser.add_argument("--coded", metavar="FILE", help="a small coded sample of the new target, to measure the gain")
    parser.add_argument("--method", type=str.lower, choices=METHODS)
    parser.add_argument("--subjectivity", nargs=2, metavar=("SUBJECTIVE", "OBJECTIVE"), help="one sentence a line")
    parser.add_argument("--max-posts", type=int, metavar="N", help="learn from a random sample (default: 3000)")
    parser.add_argument(
        "--balance",
        action=BooleanOptionalAction,
        help="take back part of what was learnt of the source's class shares (default: for the default method only)",
    )
    add_run(parser)
    refuse_model(parser)
    add_layout(parser, target_help="the target of every unlabelled post")


def run(**options: Any) -> str:
    from cosd_hf.training.dan.run import adapt

    return f"{adapt(**options).summary}\nSaved to {options['output']}."
