"""`cosd explain`."""

from typing import Any

from ..data.columns import ReadOptions
from ..loading import load_pipeline, only_target
from ..models.errors import StanceError
from .training_rows import read_training_rows


def explain(text: str, target: str | None = None, *, model: Any = None, examples: Any = None, **layout: Any) -> Any:
    """The pipeline's result with its explanation. Given the training files, similar posts come with their texts."""
    if not text.strip():
        raise StanceError("The text is empty. Give the text to explain.")
    if not (target or only_target(model)):
        raise StanceError("No target was given. Say what the stance is about, as in --target 'wind power'.")
    pipeline = load_pipeline(model)
    rows = [] if examples is None else read_training_rows(examples, ReadOptions(**layout), pipeline.model.config)
    result = pipeline(text, target=target, explain=True)
    texts = {each.row: each.text for each in rows}
    for group in result["explanation"].get("neighbours", []) if texts else []:
        if not set(group["rows"]) <= set(texts):
            raise StanceError("--examples: the model was trained on more files than these. Give them all, in order.")
        group["texts"] = [texts[row] for row in group["rows"]]
    return result
