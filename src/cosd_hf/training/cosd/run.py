"""`cosd train`."""

from pathlib import Path
from typing import Any

from ...metrics.baselines import majority_labels, score_labels
from ...models.modeling_cosd import CoSDForStanceDetection
from ..coded import CodedData
from ..runs import finish_run, start_run, take_layout
from ..summary import Summary, count_labels, settings_of
from .findings import findings_of
from .recipes import CoSDArguments, DefaultRecipe, PaperRecipe


def train(
    data: Any, output: str | Path | None = None, *, validation: Any = None, overwrite: bool = False, **options: Any
) -> CoSDForStanceDetection:
    """Train CoSD, save it to `output` if one is named, and return it. `model.summary` says how it did.

    Args:
        data: A file, a `datasets.Dataset`, a list of dicts, or several files or datasets.
        validation: The same for validation rows. Without any, some of `data` is held out.
        options: The fields of `CoSDArguments` and `ReadOptions`, named like the command's flags.
    """
    layout = take_layout(options)
    arguments = CoSDArguments(**options)
    paper = arguments.recipe == "paper"
    coded = CodedData.read(data, validation, layout, arguments.seed, share=1 / 6 if paper else None)
    trainer = start_run(arguments, output, overwrite, [data, validation], coded.hashes)
    trainer.note(f"Training on {len(coded.training):,} rows and validating on {len(coded.validation):,}.")
    recipe = (PaperRecipe if paper else DefaultRecipe)(coded, arguments, trainer)
    model, scores = recipe.train()
    majority = score_labels(majority_labels(coded.training, coded.validation), coded.validation)
    kept_start = model.config.recipe == "zero-shot"
    summary = Summary(
        settings=settings_of(recipe.arguments, trainer),
        label_counts=count_labels(coded.training),
        scored_on=f"{len(coded.validation):,} validation rows",
        scores={"majority class": majority, **scores},
        saved="zero-shot start" if kept_start else "trained",
    )
    summary.findings += findings_of(summary, model.config, len(coded.validation), recipe.near_start)
    return finish_run(trainer, model, summary, coded.hashes)
