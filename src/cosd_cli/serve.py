"""Serve a model: a page for people, and POST /predict for programs."""

import signal
from argparse import ArgumentParser
from typing import Any

from .options import add_exact, add_model


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_exact(parser)
    parser.add_argument("--host", help="default: 127.0.0.1, this computer only; 0.0.0.0 lets in all who can reach it")
    parser.add_argument("--port", type=int, metavar="N", help="default: 7860; 0 takes a free one")


def run(**options: Any) -> None:
    from cosd_hf.serving.server import serve

    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that `kill` also deletes users' files.
    try:
        serve(**options)
    finally:
        signal.signal(signal.SIGTERM, before)
