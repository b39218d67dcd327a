"""`cosd explain`."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from ..data.columns import Classes, LabelMap, ReadKeywords, Targets
from ..data.text_files import TextFile
from ..labeling.options import read_options, with_classes_of
from ..loading import ModelSource, config_of, load_pipeline
from ..models.errors import StanceError
from .training_rows import read_training_rows


def explain(
    text: str | Path,
    target: Targets = None,
    *,
    context: str | None = None,
    model: ModelSource = None,
    examples: Any = None,
    exact: bool = False,
    text_column: str | None = None,
    target_column: str | None = None,
    label_column: str | None = None,
    labels: LabelMap = None,
    classes: Classes = None,
    **read: Unpack[ReadKeywords],
) -> Any:
    """The pipeline's result with its explanation. Given the training files, similar posts come with their texts.

    ```python
    print(cosd_hf.explain("Turbines ruin the coast.", "wind power")["explanation"])
    ```

    Args:
        text: A `Path` is read as a text file.
        target: With several, the results come as a list.
        context: The post that the text replies to.
        examples: The model's training files. The keywords that follow say how to read them.
    """
    columns = {"text_column": text_column, "target_column": target_column, "label_column": label_column}
    layout, config = read_options(target=target, labels=labels, classes=classes, **columns, **read), config_of(model)
    layout = with_classes_of(config, layout)
    text = TextFile.at(text, layout.encoding).read() if isinstance(text, Path) else text
    if not text.strip():
        raise StanceError("The text is empty. Give the text to explain.")
    if not (names := layout.named_targets or [*filter(None, [config.only_target])]):
        raise StanceError("No target was given. Say what the stance is about, as in --target 'wind power'.")
    pipeline, layout = load_pipeline(model, exact=exact), replace(layout, target=None)
    rows = [] if examples is None else read_training_rows(examples, layout, pipeline.model.config)
    results = pipeline(text, target={name: layout.wording(name) for name in names}, context=context, explain=True)
    texts = {each.row: each.text for each in rows}
    for group in (each for result in results if texts for each in result["explanation"].get("neighbours", [])):
        if not set(group["rows"]) <= set(texts):
            raise StanceError("--examples: the model was trained on more files than these. Give them all, in order.")
        group["texts"] = [texts[row] for row in group["rows"]]
    return results[0] if isinstance(target, str) or not (layout.several or layout.targets) else results
