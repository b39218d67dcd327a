"""`cosd train`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

from ...data.columns import Classes, LabelMap, ReadKeywords, Targets
from ...metrics.baselines import majority_labels, score_labels
from ...models.modeling_cosd import CoSDForStanceDetection
from ..data import TrainingData
from ..runs import among, finish_run, reading, running, with_classes_of_start
from ..summary import Summary, count_labels, settings_of
from .findings import findings_of
from .recipes import RECIPES, CoSDArguments


def train(
    data: Any,
    output: str | Path | None = None,
    *,
    validation: Any = None,
    target: Targets = None,
    text_column: str | None = None,
    target_column: str | None = None,
    label_column: str | None = None,
    labels: LabelMap = None,
    classes: Classes = None,
    recipe: str = "default",
    num_topics: int = 5,
    num_hops: int = 3,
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
    """Train CoSD, save it to `output` if one is named, and return it. Each keyword is a flag of `cosd train`.

    ```python
    model = cosd_hf.train("coded.csv", "runs/model", start="fast")
    print(model.summary)
    ```

    Args:
        data: A file, a `datasets.Dataset`, a DataFrame, a list of dicts, or several files or datasets.
        validation: The same for validation rows. Without any, some of `data` is held out.
        classes: Your own 2 to 10 labels, in place of favor, against and none. Add `ordinal=True` for a scale.
        start: The model to train on from: `"fast"`, a folder or a Hub name; `--from` on the command line.
        encoder: A bare encoder to begin with instead.
        read: How to read the files. `coders=["a", "b"]` names the columns of several coders.
    """
    arguments, how = among(CoSDArguments, locals()), reading(locals())
    kind = RECIPES[recipe]
    coded = TrainingData.read(data, validation, with_classes_of_start(start, how), seed, kind.validation_share)
    rows = [coded.hashes, coded.validation_hashes, coded.labels]
    with running(arguments, output, overwrite, [data, validation, read.get("targets")], rows) as trainer:
        trainer.note(f"Training on {len(coded.training):,} rows and validating on {len(coded.validation):,}.")
        run = kind(coded, arguments, trainer)
        model = run.train()
        majority = score_labels(majority_labels(coded.training, coded.validation), coded.validation, coded.labels)
        summary = Summary(
            settings=settings_of(arguments, trainer, run.settings),
            label_counts=count_labels(coded.training, len(coded.labels)),
            scored_on=f"{len(coded.validation):,} validation rows",
            scores={"majority class": majority, **{name: coded.score(each) for name, each in run.logits.items()}},
            saved=run.saved,
        )
        summary.findings += findings_of(summary, run)
        model.config.validation_hashes = coded.validation_hashes
        return finish_run(
            trainer, model, summary, [*coded.hashes, *run.start.model.config.data_hashes], coded.validation
        )
