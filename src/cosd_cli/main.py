"""Parses the command line, and turns a user's mistake into a short message."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

COMMANDS = (
    "predict",
    "train",
    "adapt",
    "evaluate",
    "explain",
    "sample",
    "agree",
    "shares",
    "distill",
    "export",
    "push",
    "serve",
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("cosd", description="Is a text in favor of a target, against it, or neither?")
    parser.add_argument("--version", action="version", version=version("cosd-hf"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f".{name}", __package__)
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, argument_default=argparse.SUPPRESS
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    options = vars(build_parser().parse_args(argv))
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # torch then asks Linux for large pages, which fill faster.
    import transformers

    from cosd_hf import StanceError

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a terminal that lacks a post's characters.
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    logger, handler = logging.getLogger("cosd_hf"), logging.StreamHandler()
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    logger.addHandler(handler)
    try:
        result = options.pop("run")(**options)
        if result is not None and os.environ.get("RANK", "0") == "0":
            print(result, flush=True)
    except BrokenPipeError:  # As under `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (StanceError, OSError) as error:
        print(f"cosd: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("cosd: stopped. Where there is an --output, the same command resumes.", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)
    return 0
