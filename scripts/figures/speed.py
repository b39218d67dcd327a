"""Our speed beside stock transformers and ONNX Runtime with the same encoder, in one run. Run it on an idle machine.

A model trained from a general one has its shape, and so its speed. Each system runs in a process of its own.
"""

import csv
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import batched
from pathlib import Path
from typing import Any

import corpora
import torch
from measure import in_fresh_process
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

import cosd_hf
from cosd_hf.general import FOLDERS, cut_encoder
from cosd_hf.models.inputs import Query
from cosd_hf.models.rounding import integer_pass

Rows = list[dict[str, str]]
Work = Callable[[Rows], Any]
GPU = torch.cuda.is_available()
BATCH_SIZES, SINGLE, TUNING = ((32, 128, 512), 64, 512) if GPU else ((4, 16), 8, 16)
BATCHES = {"tweets": 2048, "comments": 1024} if GPU else {"tweets": 64, "comments": 24}
STOCK_START = """
import sys
from transformers import pipeline
pipeline("text-classification", sys.argv[1])({"text": "I love it.", "text_pair": "I support it."})
"""


def rate(work: Work, rows: Rows) -> float:
    start = time.perf_counter()
    work(rows)
    return len(rows) / (time.perf_counter() - start)


def rates(work: Work, texts: dict[str, Rows]) -> dict[str, Any]:
    """Texts a second, once warm."""
    work(texts["tuning"][:4])
    single = rate(lambda rows: [work([row]) for row in rows], texts["single"])
    return {"rates": [single, *(rate(work, texts[name]) for name in BATCHES)]}


def best_of(candidates: list[Work], texts: dict[str, Rows]) -> Work:
    def tried(work: Work) -> float:
        work(texts["tuning"][:1])
        return rate(work, texts["tuning"])

    return max(candidates, key=tried)


def in_order(rows: Rows) -> list[dict[str, str]]:
    by_length = sorted(rows, key=lambda row: len(row["text"]) + len(row["target"]))
    return [{"text": row["text"], "text_pair": f"I support {row['target']}."} for row in by_length]


def ours(model: str, texts: dict[str, Rows]) -> dict[str, Any]:
    detect = cosd_hf.load(model)
    found = rates(detect, texts)
    if detect.predictor.arithmetic == "int8":
        found["bare"] = bare_products(detect.model, texts["tweets"])
    return found


def bare_products(model: Any, rows: Rows) -> float:
    """Texts a second, if the integer products were all the work."""
    tokens = int(model.prepare([Query(row["text"], row["target"]) for row in rows]).lengths.sum())
    start = time.perf_counter()
    for layer in integer_pass(model).layers:
        width = len(layer.mix.bias)
        for linear, size in (
            (layer.project, width),
            (layer.mix, width),
            (layer.widen, width),
            (layer.narrow, 4 * width),
        ):
            linear._product(torch.ones(1024, size, dtype=torch.uint8))
    return len(rows) / (time.perf_counter() - start) * 1024 / tokens


def stock(folder: str, texts: dict[str, Rows]) -> dict[str, Any]:
    """With our hypothesis and sorted rows, at its best batch size and precision."""
    fast_half = GPU or torch.cpu.get_capabilities().get("avx512_bf16")
    dtypes = ["float16", "bfloat16"] if GPU else ["float32", "bfloat16"] if fast_half else ["float32"]

    def at(classify: Any, size: int) -> Work:
        return lambda rows: classify(in_order(rows), batch_size=min(size, len(rows)), truncation=True)

    pipelines = [pipeline("text-classification", model=folder, dtype=dtype) for dtype in dtypes]
    return rates(best_of([at(each, size) for each in pipelines for size in BATCH_SIZES], texts), texts)


def export(folder: str) -> dict[str, Any]:
    """By torch's exporter, and in integers by ONNX Runtime's own quantiser."""
    from onnxruntime.quantization import quantize_dynamic

    model, tokens = AutoModelForSequenceClassification.from_pretrained(folder), torch.ones(2, 9, dtype=torch.long)
    shapes = {name: {0: "rows", 1: "length"} for name in ("input_ids", "attention_mask")}
    inputs = {"input_ids": tokens, "attention_mask": tokens.clone()}
    program = torch.onnx.export(model.eval(), kwargs=inputs, dynamic_shapes=shapes, verbose=False)
    for value in (each for node in program.model.graph for each in node.outputs if not each.is_graph_output()):
        value.shape = None  # The quantiser infers shapes itself, and refuses to find others.
    for value in program.model.graph.initializers.values():
        value.shape = None
    program.save(f"{folder}/float32.onnx")
    quantize_dynamic(f"{folder}/float32.onnx", f"{folder}/int8.onnx", op_types_to_quantize=["MatMul"])
    return {}


def onnx_runtime(folder: str, precision: str, texts: dict[str, Rows]) -> dict[str, Any]:
    import onnxruntime

    session, tokenizer = (
        onnxruntime.InferenceSession(f"{folder}/{precision}.onnx"),
        AutoTokenizer.from_pretrained(folder),
    )

    def at(size: int) -> Work:
        def classify(rows: Rows) -> list[int]:
            labels = []
            for batch in batched(in_order(rows), size):
                tokens = tokenizer([tuple(each.values()) for each in batch], padding=True, return_tensors="np")
                (logits,) = session.run(None, {each.name: tokens[each.name] for each in session.get_inputs()})
                labels += logits.argmax(1).tolist()
            return labels

        return classify

    return rates(best_of([at(size) for size in BATCH_SIZES], texts), texts)


def seconds(*arguments: Any) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def command_seconds(model: str, rows: Rows, folder: Path) -> float:
    with (folder / "in.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["text", "target"], *([row["text"], row["target"]] for row in rows)])
    output = ["--output", folder / "out.csv", "--overwrite"]
    return seconds("-m", "cosd_cli", "predict", folder / "in.csv", "--model", model, *output)


def save_stock(name: str, folder: Path) -> dict[str, Any]:
    """The general model's own layers, as a stock classifier. Their weights do not affect its speed."""
    config = json.loads((FOLDERS[name] / "config.json").read_text())
    for part in cut_encoder(config["base_encoder"], config["base_revision"], config["base_layers"])[:2]:
        part.save_pretrained(folder)
    return {}


def read_texts(data: Path) -> dict[str, Rows]:
    def different(*files: str) -> Rows:
        return corpora.as_rows(
            list({each.text: each for each in corpora.shuffled(corpora.read(data, *files))}.values())
        )

    tweets, comments = different(*corpora.SEMEVAL_TRAIN, corpora.SEMEVAL_TEST), different(corpora.VAST_TEST)
    batches = {"tweets": tweets[: BATCHES["tweets"]], "comments": comments[: BATCHES["comments"]]}
    return {**batches, "tuning": tweets[-TUNING:], "single": tweets[-TUNING - SINGLE : -TUNING]}


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--models", nargs="+", choices=FOLDERS, default=list(FOLDERS))
    parser.add_argument("--also", nargs="*", default=[], metavar="MODEL", help="others to time, such as a student")
    parser.add_argument("--no-onnx", dest="onnx", action="store_false", default=not GPU)
    options = parser.parse_args()
    texts, header = read_texts(options.data), ["System", "One at a time", *BATCHES, "Peak MB"]

    def timed(label: str, *work: Any) -> list[object]:
        found = in_fresh_process(*work, texts)
        if "bare" in found:
            print(f"{label}: on tweets, {found['rates'][1] / found['bare']:.0%} of the bare products' rate")
        return [label, *(f"{each:.2f}" for each in found["rates"]), found["peak_mb"]]

    for name in options.models:
        folder = options.runs / f"stock-{name}"
        if not (folder / "config.json").exists():
            in_fresh_process(save_stock, name, folder)
        if options.onnx and not (folder / "int8.onnx").exists():
            in_fresh_process(export, str(folder))
        table = [timed(name, ours, name), timed("stock", stock, str(folder))]
        table += [
            timed(f"ONNX Runtime, {each}", onnx_runtime, str(folder), each)
            for each in ("float32", "int8")
            if options.onnx
        ]
        corpora.print_table(header, table)
        with tempfile.TemporaryDirectory() as scratch:
            first, whole = (command_seconds(name, texts["tweets"][:rows], Path(scratch)) for rows in (1, None))
        print(f"Seconds to the first label: {first:.1f}; stock {seconds('-c', STOCK_START, folder):.1f}.")
        print(f"cosd predict on all the tweets: {whole:.1f}. --help: {seconds('-m', 'cosd_cli', '-h'):.2f}.\n")
    corpora.print_table(header, [timed(name, ours, name) for name in options.also])


if __name__ == "__main__":
    main()
