"""Train CoSD on coded rows."""

from argparse import ArgumentParser
from typing import Any

from .options import TABLE, add_coders, add_layout, add_run, refuse_model


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", metavar="FILE", help=TABLE)
    parser.add_argument("--validation", metavar="FILE", help="default: rows held out from the training files")
    parser.add_argument(
        "--recipe",
        choices=("default", "accurate", "paper"),
        help="accurate fine-tunes the large NLI encoder with two hypotheses; paper is for study only",
    )
    parser.add_argument("--num-topics", type=int, metavar="H", help="for each target and class (default: 5)")
    parser.add_argument("--num-hops", type=int, metavar="N", help="default: 3")
    add_run(parser)
    refuse_model(parser)
    add_coders(parser)
    add_layout(parser)


def run(**options: Any) -> str:
    from cosd_hf.training.cosd.run import train

    return f"{train(**options).summary}\nSaved to {options['output']}."
