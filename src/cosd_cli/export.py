"""Write a model as ONNX, checked against the original."""

from argparse import ArgumentParser
from typing import Any

from .options import add_layout, add_overwrite


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model's folder or Hub name, or an NLI checkpoint")
    parser.add_argument("--output", required=True, metavar="DIR")
    parser.add_argument("--check", metavar="FILE", help="posts to compare on (default: built-in sentences)")
    add_overwrite(parser)
    add_layout(parser)


def run(**options: Any) -> str:
    from cosd_hf.export.onnx_export import export_onnx

    return f"{export_onnx(**options)}\nSaved to {options['output']}."
