"""`cosd distill`: a small encoder learns a model's probabilities for the user's uncoded posts."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import torch
from torch import Tensor

from ..data.columns import ReadKeywords, Targets
from ..data.examples import Example, hash_examples
from ..data.splits import split_off, validation_size
from ..data.uncoded import read_uncoded
from ..export.workspace import Workspace
from ..fingerprint import fingerprint
from ..loading import ModelSource, load_predictor, only_target
from ..metrics.baselines import score_labels
from ..models.inputs import TokenizedRows, check_target_fits
from ..models.modeling_cosd import CoSDForStanceDetection
from ..models.modeling_stance import StanceModel
from ..models.predictor import Predictor
from .arguments import RunArguments, Settings
from .data import prepare
from .fine_tuning import ADAPTER_RATE, FineTuning, unfrozen
from .frozen import RowEncoder
from .passages import decisive_passage, shortened
from .privacy import common_targets, target_settings
from .runs import among, finish_run, reading, running
from .start import Start
from .summary import Summary, count_labels, settings_of
from .trainer import Trainer

STUDENT_ENCODER = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
MIN_POSTS = 50
_SLICE = 2048  # Posts that the teacher labels between checkpoints.


@dataclass(frozen=True, kw_only=True)
class DistillArguments(RunArguments):
    """`max_posts`: a larger file is sampled down to this."""

    max_posts: int = 100_000

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_at_least(max_posts=MIN_POSTS)


def distill(
    model: ModelSource,
    unlabeled: Any,
    output: str | Path | None = None,
    *,
    target: Targets = None,
    text_column: str | None = None,
    target_column: str | None = None,
    max_posts: int = 100_000,
    start: str | Path | None = None,
    encoder: str | Path | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    gradient_accumulation: int = 1,
    precision: str = "auto",
    dropout: float | None = None,
    hypotheses: Sequence[str] | None = None,
    max_length: int = 512,
    checkpoint_seconds: float = 120,
    overwrite: bool = False,
    **read: Unpack[ReadKeywords],
) -> CoSDForStanceDetection:
    """Train a student of `model`, save it to `output` if one is named, and return it.

    ```python
    student = cosd_hf.distill("runs/model", "uncoded.csv", "runs/student")
    ```

    Args:
        model: The teacher: a name, a folder, a model or a pipeline; the default general model if `None`.
        start, encoder: What the student begins as; a small NLI encoder if neither is given.
    """
    arguments, how = among(DistillArguments, locals()), reading(locals())
    posts = read_uncoded(unlabeled, how, MIN_POSTS, max_posts, seed, lambda: only_target(model))
    posts, held = split_off(posts, validation_size(len(posts)) // 2, seed)
    Workspace(output, overwrite, [model])  # Refuses a taken folder before the teacher is loaded.
    teacher = load_predictor(model).model
    with running(arguments, output, overwrite, [unlabeled], [hash_examples(posts), fingerprint(teacher)]) as trainer:
        posts = _as_taught(teacher.to(trainer.device), posts)
        probabilities = _teach(teacher, posts, trainer)
        student, settings = _learn(teacher, posts, probabilities, trainer)
        taught = [post._replace(label=n) for post, n in zip(posts, probabilities.argmax(1).tolist(), strict=True)]
        counts = count_labels(taught, teacher.config.num_labels)
        summary = Summary(settings_of(arguments, trainer, settings), counts, "", {}, "student")
        _compare(teacher, student, held or posts, summary)
        return finish_run(trainer, student, summary, [])


def _as_taught(teacher: StanceModel, posts: list[Example]) -> list[Example]:
    """The student reads what the teacher's answer rests on: a long text's passage, and no context that it ignores."""
    if not teacher.config.reads_replies:
        posts = [each._replace(context="") for each in posts]
    for target in {each.target for each in posts}:
        check_target_fits(teacher.config, teacher.tokenizer, target)
    return shortened(teacher, posts, decisive_passage, teacher.prepare([each.query for each in posts]).truncated)


def _teach(teacher: StanceModel, posts: list[Example], trainer: Trainer) -> Tensor:
    def logits(inputs: TokenizedRows, label: str) -> Tensor:
        def compute(rows: np.ndarray) -> Tensor:
            return teacher(**inputs.batch(rows, trainer.device)).logits

        return trainer.map_rows(inputs, compute, label, exact=False).cpu()

    saved = trainer.workspace.load_state("teacher")
    done = [] if saved is None else saved["slices"]
    trainer.accelerator.wait_for_everyone()
    for start in range(len(done) * _SLICE, len(posts), _SLICE):
        label = f"teacher, from post {start:,} of {len(posts):,}"
        done.append(logits(prepare(teacher, posts[start : start + _SLICE]), label))
        if trainer.accelerator.is_main_process:
            trainer.workspace.save_state("teacher", {"slices": done})
    return torch.cat(done).softmax(1).to(trainer.device)


def _learn(
    teacher: StanceModel, posts: list[Example], probabilities: Tensor, trainer: Trainer
) -> tuple[CoSDForStanceDetection, Settings]:
    arguments = trainer.arguments
    torch.manual_seed(arguments.seed)
    start = Start.load(arguments.start, arguments.encoder or (None if arguments.start else STUDENT_ENCODER))
    student = start.model_for(
        teacher.config.label_set,
        arguments.hypotheses,
        untrained=list(teacher.config.untrained),
        max_text_length=arguments.max_length,
        **target_settings(posts, common_targets(posts)),
    ).to(trainer.device)
    steps = math.ceil(len(posts) / (arguments.batch_size or 32))
    rate = ADAPTER_RATE if start.knows_stance else 1.5e-4
    settings = arguments.settings(epochs=min(max(1, round(500 / steps)), 8), batch_size=32, learning_rate=rate)
    depth = 0 if start.is_blank else student.config.encoder_config.num_hidden_layers // 3
    encode = RowEncoder(student, prepare(student, posts), depth, trainer)
    with unfrozen(encode, trainer, adapter=start.knows_stance):
        trainer.fit(FineTuning(encode, probabilities, settings, head_factor=1 if start.knows_stance else 10))
    return student, settings


def _compare(teacher: StanceModel, student: StanceModel, held: list[Example], summary: Summary) -> None:
    """Both label the held-out posts as they would for a user, and are timed doing so."""
    queries = [each.query for each in held]
    labels, seconds = [], []
    for predictor in map(Predictor, (teacher, student)):
        list(predictor.predict(queries[:4]))
        start = time.perf_counter()
        labels.append([each.label for each in predictor.predict(queries)])
        seconds.append(time.perf_counter() - start)
    taught = [each._replace(label=label) for each, label in zip(held, labels[0], strict=True)]
    scores = score_labels(labels[1], taught, teacher.config.label_set)
    summary.scored_on, summary.scores = f"the teacher's labels for {len(held):,} held-out posts", {"student": scores}
    summary.figures = {"agreement": scores["accuracy"], "speed_up": seconds[0] / seconds[1], "held_out": len(held)}
    summary.findings = [
        f"On {len(held):,} held-out posts, the student gave the teacher's label for {scores['accuracy']:.1%} and was "
        f"{seconds[0] / seconds[1]:.1f} times as fast ({len(held) / seconds[1]:,.0f} posts a second).",
        "Its training labels are the teacher's. Agreement is not accuracy: check that with cosd evaluate.",
    ]
