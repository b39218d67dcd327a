"""`cosd distill`: a small encoder learns a model's probabilities for the user's uncoded posts."""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from ..data.examples import Example, hash_examples
from ..data.splits import split_off, validation_size
from ..data.uncoded import read_uncoded
from ..export.workspace import Workspace
from ..fingerprint import fingerprint
from ..loading import load_pipeline, only_target
from ..metrics.baselines import score_labels
from ..models.encoders import load_encoder
from ..models.labels import STANCES
from ..models.modeling_cosd import CoSDForStanceDetection
from .arguments import RunArguments
from .coded import prepare
from .fine_tuning import FineTuning, hypotheses_for_training, start_label_nodes_from_nli
from .runs import finish_run, start_run, take_layout
from .summary import Summary, count_labels, settings_of
from .trainer import Trainer

STUDENT_ENCODER = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
MIN_POSTS = 50
_SLICE = 2048  # Posts that the teacher labels between checkpoints.


@dataclass(frozen=True, kw_only=True)
class DistillArguments(RunArguments):
    """`max_posts`: a larger file is sampled down to this."""

    encoder: str | None = STUDENT_ENCODER
    batch_size: int | None = 32
    learning_rate: float | None = 1.5e-4
    max_posts: int = 100_000

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_at_least(max_posts=MIN_POSTS)


def distill(
    model: Any, unlabeled: Any, output: str | Path | None = None, *, overwrite: bool = False, **options: Any
) -> CoSDForStanceDetection:
    """Train a student of `model`, save it to `output` if one is named, and return it.

    Args:
        model: The teacher: a name, a folder, a model or a pipeline; zero-shot if `None`.
        options: The fields of `DistillArguments` and `ReadOptions`.
    """
    layout = take_layout(options)
    arguments = DistillArguments(**options)
    posts = read_uncoded(unlabeled, layout, MIN_POSTS, arguments.max_posts, arguments.seed, lambda: only_target(model))
    posts, held = split_off(posts, validation_size(len(posts)) // 2, arguments.seed)
    Workspace(output, overwrite, [model])  # Refuses a taken folder before the teacher is loaded.
    teacher = load_pipeline(model).model
    trainer = start_run(arguments, output, overwrite, [unlabeled], [hash_examples(posts), fingerprint(teacher)])
    probabilities = _teach(teacher.to(trainer.device), posts, trainer)
    taught = [post._replace(label=label) for post, label in zip(posts, probabilities.argmax(1).tolist(), strict=True)]
    counts = count_labels(taught)
    torch.manual_seed(arguments.seed)
    encoder, tokenizer, pooling = load_encoder(arguments.encoder_name)
    student = CoSDForStanceDetection.wrap(
        encoder,
        tokenizer,
        pooling,
        recipe="student",
        hypotheses=hypotheses_for_training(arguments, pooling),
        stances=list(teacher.config.stances),
        targets=list(counts),
        max_text_length=arguments.max_length,
    ).to(trainer.device)
    if student.nli_head is not None:
        start_label_nodes_from_nli(student)
    steps = math.ceil(len(posts) / (arguments.batch_size or 1))
    arguments = replace(arguments, epochs=arguments.epochs or min(max(1, round(500 / steps)), 8))
    frozen = 0 if student.nli_head is None else 1 / 3
    trainer.fit(FineTuning(student, prepare(student, posts), probabilities, arguments, lambda: None, frozen))
    summary = Summary(settings_of(arguments, trainer), counts, "", {}, "student")
    _compare(teacher, student, held or posts, summary)
    return finish_run(trainer, student, summary, [])


def _teach(teacher: Any, posts: list[Example], trainer: Trainer) -> torch.Tensor:
    saved = trainer.workspace.load_state("teacher")
    done = [] if saved is None else saved["slices"]
    trainer.accelerator.wait_for_everyone()
    for start in range(len(done) * _SLICE, len(posts), _SLICE):
        inputs = prepare(teacher, posts[start : start + _SLICE])
        label = f"teacher, from post {start:,} of {len(posts):,}"
        done.append(trainer.map_rows(inputs, lambda **batch: teacher(**batch).logits, label, exact=False).cpu())
        if trainer.accelerator.is_main_process:
            trainer.workspace.save_state("teacher", {"slices": done})
    return torch.cat(done).softmax(1).to(trainer.device)


def _compare(teacher: Any, student: Any, held: list[Example], summary: Summary) -> None:
    """Both label the held-out posts through the pipeline, as a user would, and are timed doing so."""
    items = [{"text": each.text, "target": each.target} for each in held]
    labels, seconds = [], []
    for model in (teacher, student):
        pipeline = load_pipeline(model, device=model.device)
        pipeline(items[:4])
        start = time.perf_counter()
        labels.append([STANCES.index(result["label"]) for result in pipeline(items)])
        seconds.append(time.perf_counter() - start)
    scores = score_labels(labels[1], [each._replace(label=label) for each, label in zip(held, labels[0], strict=True)])
    summary.scored_on, summary.scores = f"the teacher's labels for {len(held):,} held-out posts", {"student": scores}
    summary.figures = {"agreement": scores["accuracy"], "speed_up": seconds[0] / seconds[1], "held_out": len(held)}
    summary.findings = [
        f"On {len(held):,} held-out posts, the student gave the teacher's label for {scores['accuracy']:.1%} and was "
        f"{seconds[0] / seconds[1]:.1f} times as fast ({len(held) / seconds[1]:,.0f} posts a second).",
        "Its training labels are the teacher's. Agreement is not accuracy: check that with cosd evaluate.",
    ]
