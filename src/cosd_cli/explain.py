"""Say why a text got its label."""

import json
import os
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from .options import add_exact, add_examples, add_layout, add_model
from .tables import aligned


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", type=_text_or_file, help="the text, or a .txt file that holds it")
    parser.add_argument("--context", metavar="TEXT", help="the post that the text replies to")
    add_model(parser)
    add_exact(parser)
    add_examples(parser, "to show the texts of similar posts")
    parser.add_argument("--json", dest="as_json", action="store_true", help="print the pipeline's whole result")
    add_layout(parser, target_help="what the stance is about")


def _text_or_file(text: str) -> str | Path:
    is_path = text.lower().endswith(".txt") and (os.path.isfile(text) or " " not in text)
    return Path(text) if is_path else text


def run(as_json: bool = False, **options: Any) -> str:
    from cosd_hf.reports.explanation import explain

    result = explain(**options)
    if as_json:
        return json.dumps(result, indent=2)
    if isinstance(result, list):
        return "\n\n".join("\n".join([*aligned([[f"== {each['target']}"]]), _described(each)]) for each in result)
    return _described(result)


def _described(result: dict[str, Any]) -> str:
    notes = {"unseen_target": "The model saw this target too rarely, or never.", "truncated": "The text was cut."}
    head = [f"{result['label']} (probability {result['score']:.2f})", *(notes[name] for name in notes if result[name])]
    if "passages" in result["explanation"]:
        head += aligned([["Evidence, characters {start}-{end}: {text}".format(**result["evidence"])]])
    return "\n".join([*head, "", str(result["explanation"])])
