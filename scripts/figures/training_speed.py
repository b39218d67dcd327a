"""`cosd train` beside the stock Trainer on the base encoder, on SemEval with one split. Run it on an idle machine."""

import tempfile
import time
from pathlib import Path
from typing import Any

import corpora
import torch
from measure import in_fresh_process
from systems import Runs

from cosd_hf.data.columns import ReadOptions
from cosd_hf.data.examples import Example
from cosd_hf.metrics.baselines import score_labels
from cosd_hf.models.modeling_stance import BASE_ENCODER
from cosd_hf.training.data import TrainingData


def ours(files: list[Path], output: Path) -> dict[str, Any]:
    import cosd_hf

    start = time.perf_counter()
    summary = cosd_hf.train(files, output, overwrite=True).summary
    return {"seconds": time.perf_counter() - start, "validation": summary.scores[summary.saved]}


def stock(data: TrainingData, runs: Runs) -> dict[str, Any]:
    """Two epochs, batches grouped by length, and bfloat16 where the processor is fast at it."""
    from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments, set_seed

    def encode(examples: list[Example]) -> list[dict[str, Any]]:
        return [
            {**tokenizer(e.text, corpora.hypothesis(e.target), truncation=True), "label": e.label} for e in examples
        ]

    def probabilities(examples: list[Example]) -> Any:
        return torch.tensor(trainer.predict(encode(examples)).predictions).float().softmax(1).numpy()

    start = time.perf_counter()
    set_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(BASE_ENCODER)
    model = AutoModelForSequenceClassification.from_pretrained(
        BASE_ENCODER, num_labels=3, ignore_mismatched_sizes=True, dtype=torch.float32
    )
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            num_train_epochs=2,
            per_device_train_batch_size=16,
            per_device_eval_batch_size=16,
            learning_rate=3e-5,
            warmup_steps=0.1,
            train_sampling_strategy="group_by_length",
            bf16=torch.cuda.is_available() or bool(torch.cpu.get_capabilities().get("avx512_bf16")),
            use_cpu=not torch.cuda.is_available(),
            save_strategy="no",
        )
        trainer = Trainer(model, arguments, train_dataset=encode(data.training), processing_class=tokenizer)
        trainer.train()
        trainer.save_model()
        seconds = time.perf_counter() - start
    trainer.args.train_sampling_strategy = "sequential"  # Grouping would also reorder the predictions.
    for test in ("task-a", "task-b"):  # For accuracy.py.
        corpora.kept(runs.path("plain-fine-tuning", test), probabilities, runs.test_rows(test))
    return {"seconds": seconds, "validation": score_labels(probabilities(data.validation).argmax(1), data.validation)}


def main() -> None:
    options = corpora.parser(__doc__).parse_args()
    files = [options.data / name for name in corpora.SEMEVAL_TRAIN]
    data = TrainingData.read(files, None, ReadOptions(), seed=0)
    results = {
        "cosd train": in_fresh_process(ours, files, options.runs / "cosd-semeval"),
        "stock Trainer": in_fresh_process(stock, data, Runs(options.data, options.runs)),
    }
    rows = [[n, round(r["seconds"]), r["peak_mb"], corpora.micro_macro(r["validation"])] for n, r in results.items()]
    corpora.print_table(["System", "Seconds", "Peak MB", "Validation F_avg"], rows)


if __name__ == "__main__":
    main()
