"""Our speed beside stock transformers with the same encoder, in one run. Run it on an idle machine.

It times the models that semeval.py, distillation.py and dan_example.py leave in --runs.
No text is timed twice by a system.
"""

import csv
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import corpora
import numpy as np
import torch
from measure import in_fresh_process
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

from cosd_hf.models.configuration_stance import DEFAULT_ENCODER

Rows = list[dict[str, str]]
BATCH_SIZES = (4, 16, 32)
SINGLE, SMALL, LARGE, TUNING = 32, 256, 2000, 64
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


def time_ours(model: str | None, dtype: str, rows: Rows, sizes: list[int]) -> dict[str, Any]:
    return rates(pipeline("stance-detection", model=model or DEFAULT_ENCODER, dtype=dtype), rows, sizes)


def time_stock(model: str, dtype: str, rows: Rows, sizes: list[int], zero_shot: bool = False) -> dict[str, Any]:
    """At the best of `BATCH_SIZES`. Its default is one text a batch, which size 1 shows."""
    stock = pipeline("zero-shot-classification" if zero_shot else "text-classification", model=model, dtype=dtype)

    def at(batch_size: int) -> Callable[[Rows], Any]:
        def classify(own: Rows) -> Any:
            pairs = [{"text": row["text"], "text_pair": corpora.hypothesis(row["target"])} for row in own]
            return stock(pairs, batch_size=min(batch_size, len(own)), truncation=True)

        def ask(own: Rows) -> Any:
            wording = "The author is {} " + own[0]["target"] + "."
            options = {"hypothesis_template": wording, "batch_size": min(batch_size, 3 * len(own))}
            return stock([row["text"] for row in own], ["in favor of", "against", "neutral about"], **options)

        return ask if zero_shot else classify

    at(4)(rows[-4:])
    tuning = rows[-TUNING // (2 if zero_shot or len(rows[0]["text"]) > 250 else 1) :]
    best = max(BATCH_SIZES, key=lambda size: rate(at(size), tuning))
    return {**rates(at(best), rows, sizes), "batch": best}


def agreement(model: str, rows: Rows) -> str:
    """Our default path against the same weights in the stock modules, one text at a time."""
    from cosd_hf.models import encoders, linear

    detect = pipeline("stance-detection", model=model)
    fast = np.array([list(result["scores"].values()) for result in detect(rows)])
    encoders.is_deberta_v3, linear.OneDnnLinear.forward = lambda _: False, torch.nn.Linear.forward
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


def ceiling(model: str, rows: Rows) -> str:
    """Texts a second if the encoder's dense layers ran at the speed of a bare float32 matrix product."""
    from cosd_hf.models.linear import OneDnnLinear

    detect = pipeline("stance-detection", model=model)
    config, layer = detect.model.config.encoder_config, OneDnnLinear(768, 3072).requires_grad_(False)
    flops = max(rate(lambda _: layer(torch.ones(1024, 768)), [{}]) for _ in range(30)) * 2 * 1024 * 768 * 3072
    tokens = detect.preprocess([detect.resolve(row) for row in rows]).lengths.sum(1).mean()
    a_token = (
        2 * config.num_hidden_layers * config.hidden_size * (4 * config.hidden_size + 2 * config.intermediate_size)
    )
    return f"{flops / (tokens * a_token):.1f}"


def main() -> None:
    options = corpora.parser(__doc__).parse_args()
    data, folder = options.data, tempfile.TemporaryDirectory()
    files = {
        "tweets": [*corpora.SEMEVAL_TRAIN, corpora.SEMEVAL_TEST],
        "sentences": [corpora.UKP["test"]],
        "long comments": [corpora.VAST_TEST],
    }
    texts = {
        name: corpora.as_rows(list({each.text: each for each in corpora.shuffled(corpora.read(data, *names))}.values()))
        for name, names in files.items()
    }
    semeval, teacher, student, dan, onnx = (
        str(options.runs / name)
        for name in ("cosd-semeval", "ukp-teacher", "ukp-student", "dan-example", "semeval-onnx")
    )
    stock = f"{folder.name}/stock"  # The weights of its new head do not affect its speed.
    AutoModelForSequenceClassification.from_pretrained(
        DEFAULT_ENCODER, num_labels=3, ignore_mismatched_sizes=True, dtype=torch.float32
    ).save_pretrained(stock)
    AutoTokenizer.from_pretrained(DEFAULT_ENCODER).save_pretrained(stock)
    if not Path(onnx).exists():
        seconds("-m", "cosd_hf", "export", semeval, "--output", onnx)
    every, two = [1, SMALL, LARGE], [1, SMALL]
    plan: list[tuple[Any, ...]] = [
        ("tweets", "stock", time_stock, stock, "float32", every),
        ("tweets", "stock", time_stock, stock, "bfloat16", two),
        ("tweets", "CoSD", time_ours, semeval, "auto", every),
        ("tweets", "CoSD", time_ours, semeval, "bfloat16", two),
        ("tweets", "CoSD as ONNX", time_ours, onnx, "auto", two),
        ("tweets", "DAN", time_ours, dan, "auto", two),
        ("tweets", "stock zero-shot", time_stock, DEFAULT_ENCODER, "float32", [SMALL], True),
        ("tweets", "zero-shot", time_ours, DEFAULT_ENCODER, "auto", [SMALL]),
        ("sentences", "stock", time_stock, stock, "float32", two),
        ("sentences", "stock", time_stock, stock, "bfloat16", two),
        ("sentences", "CoSD", time_ours, teacher, "auto", two),
        ("sentences", "student", time_ours, student, "auto", two),
        ("long comments", "stock", time_stock, stock, "float32", two),
        ("long comments", "CoSD, unseen targets", time_ours, semeval, "auto", two),
    ]
    table = []
    for corpus, system, work, model, dtype, sizes, *more in plan:
        found = in_fresh_process(work, model, dtype, texts[corpus], sizes, *more)
        name = (
            system
            + (", bfloat16" if dtype == "bfloat16" else "")
            + (f", batch {found['batch']}" if "batch" in found else "")
        )
        limit = ceiling(model, texts[corpus][:SMALL]) if dtype == "auto" else ""
        table.append([corpus, name, *(found["rates"].get(size, "") for size in every), limit, found["peak_mb"]])
        print(table[-1], file=sys.stderr)
    corpora.print_table(["Texts", "System", "1 text", str(SMALL), f"{LARGE:,}", "Ceiling", "Peak MB"], table)
    starts = [["stock pipeline, 1 text", min(seconds("-c", STOCK_START, stock) for _ in range(2))]]
    for size in (1, 1, SMALL, LARGE):
        starts.append(
            [
                f"cosd predict, {size:,} of the tweets",
                command_seconds(semeval, texts["tweets"][:size], Path(folder.name)),
            ]
        )
    starts[1:3] = [min(starts[1:3], key=lambda row: row[1])]
    corpora.print_table(["From process start", "Seconds"], starts)
    print(agreement(semeval, texts["tweets"][:64]))


if __name__ == "__main__":
    main()
