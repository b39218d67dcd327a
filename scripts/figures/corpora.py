"""Where the corpora lie in a data folder. docs/results.md says where to get them."""

import argparse
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from cosd_hf.data.columns import ReadOptions
from cosd_hf.data.examples import Example, read_coded

SEMEVAL_TRAIN = ["semeval2016/trainingdata-all-annotations.txt", "semeval2016/trialdata-all-annotations.txt"]
SEMEVAL_TEST = "semeval2016/testdata-taskA-all-annotations.txt"
SEMEVAL_TASK_B = "semeval2016/testdata-taskB-all-annotations.txt"
UKP = {split: f"ukp/raw_{split}_all_onecol.csv" for split in ("train", "val", "test")}
VAST_TEST = "vast/raw_test_all_onecol.csv"
FNC_CLASSES = "agree,disagree,discuss,unrelated"
SUBJECTIVITY = ["subjectivity/quote.tok.gt9.5000", "subjectivity/plot.tok.gt9.5000"]


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds semeval2016/, ukp/ and so on")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where finished steps are kept")
    return parser


def read(data: Path, *names: str) -> list[Example]:
    classes = FNC_CLASSES if names[0].startswith("fnc1") else None
    return read_coded([data / name for name in names], ReadOptions(classes=classes))[0]


def shuffled(examples: list[Example], seed: int = 0) -> list[Example]:
    return random.Random(seed).sample(examples, len(examples))


def as_rows(examples: list[Example]) -> list[dict[str, str]]:
    return [{"text": e.text, "target": e.target, "label": ("favor", "against", "none")[e.label]} for e in examples]


def kept(path: Path, compute: Callable[..., Any], *arguments: Any) -> np.ndarray:
    """The array at `path`, computed only if it is not there yet. This is what lets a script resume."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(writing := path.with_suffix(".writing.npy"), compute(*arguments))
        writing.replace(path)
    return np.load(path)


def print_table(header: list[str], rows: list[list[object]]) -> None:
    """In Markdown."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row) + " |")
    print(flush=True)


def initials(target: str) -> str:
    words = [word for word in target.split() if word != "of"]
    return (words[0][:2] if len(words) == 1 else words[0][0] + words[1][0]).upper()


def hypothesis(target: str) -> str:
    """What a hand-made classifier pairs a text with."""
    return f"The author is in favor of {target}."


def micro_macro(scores: dict[str, float] | None) -> str:
    return "" if scores is None else f"{100 * scores['micro_f_avg']:.1f} / {100 * scores['macro_f_avg']:.1f}"
