"""Our speed beside stock transformers with the same encoder, in one run. Run it on an idle machine.

A model trained from a general one has its shape, and so its speed. No text is timed twice by a system.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import corpora
import numpy as np
from measure import in_fresh_process
from transformers import pipeline

import cosd_hf
from cosd_hf.general import FOLDERS, cut_encoder

Rows = list[dict[str, str]]
BATCH_SIZES = (4, 16, 32)
SINGLE, BATCH, TUNING = 16, 128, 32
STOCK_START = """
import sys
from transformers import pipeline
pipeline("text-classification", sys.argv[1])({"text": "I love it.", "text_pair": "The author is in favor of it."})
"""


def rate(work: Callable[[Rows], Any], rows: Rows) -> float:
    start = time.perf_counter()
    work(rows)
    return len(rows) / (time.perf_counter() - start)


def rates(work: Callable[[Rows], Any], rows: Rows, sizes: list[int]) -> dict[str, Any]:
    """Texts a second for each size, once warm. Size 1 is the mean of `SINGLE` calls."""
    work(rows[-4:])
    found, start = {}, 0
    for size in sizes:
        own = rows[start : start + (SINGLE if size == 1 else size)]
        found[size] = rate((lambda each: [work([row]) for row in each]) if size == 1 else work, own)
        start += len(own)
    return {"rates": found}


def time_ours(model: str, dtype: str, rows: Rows, sizes: list[int]) -> dict[str, Any]:
    return rates(cosd_hf.load(model, dtype=dtype), rows, sizes)


def time_stock(model: str, dtype: str, rows: Rows, sizes: list[int]) -> dict[str, Any]:
    """With our hypothesis and sorted rows, at the best of `BATCH_SIZES`."""
    stock = pipeline("text-classification", model=model, dtype=dtype)

    def at(batch_size: int) -> Callable[[Rows], Any]:
        def classify(own: Rows) -> Any:
            by_length = sorted(own, key=lambda row: len(row["text"]) + len(row["target"]))
            pairs = [{"text": row["text"], "text_pair": f"I support {row['target']}."} for row in by_length]
            return stock(pairs, batch_size=min(batch_size, len(own)), truncation=True)

        return classify

    at(4)(rows[-4:])
    tuning = rows[-TUNING // (2 if len(rows[0]["text"]) > 250 else 1) :]
    best = max(BATCH_SIZES, key=lambda size: rate(at(size), tuning))
    return {**rates(at(best), rows, sizes), "batch": best}


def agreement(model: str, rows: Rows) -> str:
    """Our default path against the same weights in the stock modules, one text at a time."""
    detect = cosd_hf.load(model)
    fast = np.array([list(result["scores"].values()) for result in detect(rows)])
    os.environ["COSD_STOCK"] = "1"
    plain = np.array([list(result["scores"].values()) for result in detect(rows, batch_size=1)])
    same = (fast.argmax(1) == plain.argmax(1)).mean()
    return f"{same:.0%} of {len(rows)} labels agree with stock modules; scores within {np.abs(fast - plain).max():.0e}"


def seconds(*arguments: Any) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def command_seconds(model: str, rows: Rows, folder: Path) -> float:
    with (folder / "in.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["text", "target"], *([row["text"], row["target"]] for row in rows)])
    output = ["--output", folder / "out.csv", "--overwrite"]
    return seconds("-m", "cosd_hf", "predict", folder / "in.csv", "--model", model, *output)


def save_stock(name: str, folder: Path) -> str:
    """The general model's own layers, as a stock classifier. Their weights do not affect its speed."""
    config = json.loads((FOLDERS[name] / "config.json").read_text())
    for part in cut_encoder(config["base_encoder"], config["base_revision"], config["base_layers"])[:2]:
        part.save_pretrained(folder / name)
    return str(folder / name)


def main() -> None:
    data, scratch = corpora.parser(__doc__).parse_args().data, tempfile.TemporaryDirectory()
    folder, table, starts = Path(scratch.name), [], []
    texts = {
        name: corpora.as_rows(list({each.text: each for each in corpora.shuffled(corpora.read(data, file))}.values()))
        for name, file in {"tweets": corpora.SEMEVAL_TEST, "sentences": corpora.UKP["test"]}.items()
    }
    for name in FOLDERS:
        stock = save_stock(name, folder)
        for corpus, rows in texts.items():
            ours = in_fresh_process(time_ours, name, "auto", rows, [1, BATCH])
            theirs = in_fresh_process(time_stock, stock, "float32", rows, [1, BATCH])
            rates = [(ours["rates"][size], theirs["rates"][size]) for size in (1, BATCH)]
            table.append([name, corpus, *(f"{a:.1f} / {b:.1f} = {a / b:.1f}x" for a, b in rates), ours["peak_mb"]])
        starts.append([name, command_seconds(name, texts["tweets"][:1], folder), seconds("-c", STOCK_START, stock)])
    corpora.print_table(["Model", "Texts", "One at a time, ours / stock", f"{BATCH} at once", "Peak MB"], table)
    corpora.print_table(["Seconds to the first label", "cosd predict", "Stock pipeline"], starts)
    print(agreement("fast", texts["tweets"][:32]))


if __name__ == "__main__":
    main()
