"""Write docs/reference.md from the command's parser and the package's docstrings."""

import argparse
import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cosd_hf
from cosd_cli.main import build_parser

PAGE = Path(__file__).parents[2] / "docs" / "reference.md"
SHARED_BY = 3  # A flag of this many commands is listed once.


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def row_of(action: argparse.Action) -> str:
    value = "|".join(action.choices or ()) or action.metavar or action.dest.upper()
    value = "" if action.nargs == 0 else value if isinstance(value, str) else " ".join(value)
    flag = f"{', '.join(action.option_strings)} {value}{' ...' * (action.nargs == '+')}"
    return f"| `{cell(flag)}` | {cell(action.help or '')}"


def commands() -> Iterator[str]:
    parsers, users = build_parser()._actions[-1].choices, defaultdict(list)
    for name, parser in parsers.items():
        for action in parser._actions[1:]:  # The first is --help.
            if action.help != argparse.SUPPRESS:
                users[row_of(action)].append(name)
    shared = {row: names for row, names in users.items() if len(names) >= SHARED_BY and row.startswith("| `--")}
    for name, parser in parsers.items():
        rows = [f"{row} |" for row, names in users.items() if name in names and row not in shared]
        yield "\n".join([f"### cosd {name}\n\n{parser.description}\n\n| Argument | |\n|---|---|", *rows])
    for names in dict.fromkeys(map(tuple, shared.values())):
        rows = [f"{row} |" for row, own in shared.items() if tuple(own) == names]
        yield "\n".join([f"### Also for {', '.join(names)}\n\n| Flag | |\n|---|---|", *rows])


def entry(name: str, thing: Any) -> str:
    """Without annotations and examples; the other pages have those."""
    bare = [each.replace(annotation=each.empty) for each in inspect.signature(thing).parameters.values()]
    call = str(inspect.Signature([each for each in bare if each.name != "self"]))
    text = re.sub(r"```python.*?```\n*", "", inspect.cleandoc(thing.__doc__), flags=re.DOTALL)
    text = re.sub(r"\n {8}", " ", re.sub(r"(?m)^(Args|Attributes).*:\n", "", text))
    text = re.sub(r"(?m)^ {4}([\w, *]+):", r"- `\1`:", text)
    return f"### {name}\n\n`{name}{call}`\n\n{text.strip()}"


def python() -> Iterator[str]:
    for name in cosd_hf.__all__:
        if inspect.isfunction(thing := getattr(cosd_hf, name)) or name in ("StancePipeline", "Predictor", "LabelSet"):
            yield entry(name, thing)
    yield entry("detect", cosd_hf.StancePipeline.__call__)
    for method in ("from_encoder", "collate", "forward"):
        yield entry(f"model.{method}", getattr(cosd_hf.CoSDForStanceDetection, method))


def page() -> str:
    head = "# Reference\n\n`python scripts/docs/reference.py` writes this page from the code."
    about = "All are in `cosd_hf`. A command's flags are its function's keywords; `**read` takes those for tables."
    return "\n\n".join([head, "## Commands", *commands(), f"## Python\n\n{about}", *python()]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
