"""Train a small, fast student on a model's labels for uncoded posts."""

from argparse import ArgumentParser
from typing import Any

from .options import TABLE, add_layout, add_model, add_run


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("--unlabeled", required=True, metavar="FILE", help=TABLE)
    parser.add_argument("--max-posts", type=int, metavar="N", help="learn from a random sample (default: 100000)")
    add_run(parser)
    add_layout(parser)


def run(model: str | None = None, **options: Any) -> str:
    from cosd_hf.training.distillation import distill

    return f"{distill(model, **options).summary}\nSaved to {options['output']}."
