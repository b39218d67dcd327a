"""`cosd export`: the whole network as one ONNX graph, kept only if it answers as the original does."""

import logging
import warnings
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import torch
from torch import Tensor, nn

from ..data.columns import ReadKeywords, ReadOptions
from ..data.uncoded import read_uncoded
from ..fingerprint import fingerprint
from ..loading import ModelSource, load_predictor, only_target
from ..models.errors import StanceError
from ..models.inputs import Query
from ..models.modeling_stance import StanceModel
from ..models.predictor import Predictor
from ..onnx_runner import ONNX_FILE
from .workspace import Workspace

TOLERANCE = 1e-3
_CHECKED_ROWS = 500
_SENTENCES = (
    "Yes!",
    "I am all for it, and so is everyone on our street.",
    "This has to stop; it costs too much and helps nobody.",
    "The council will discuss the matter on Tuesday, after the report on parking.",
    "Some say that it creates jobs, but the evidence is thin, and the damage is plain to see. " * 9,
)


@dataclass
class Parity:
    """How the exported model's answers compare with the original's."""

    rows: int
    agreement: float
    largest_difference: float
    shares: dict[str, list[float]]  # For each class: the original's, then the export's.

    def __str__(self) -> str:
        shares = ", ".join(f"{stance} {before:.1%} / {after:.1%}" for stance, (before, after) in self.shares.items())
        return (
            f"On {self.rows:,} rows, {self.agreement:.1%} of the labels agree and no score differs by more than "
            f"{self.largest_difference:.1e}.\nClass shares, original / ONNX: {shares}."
        )


def export_onnx(
    model: ModelSource,
    output: str | Path,
    *,
    check: Any = None,
    target: str | None = None,
    text_column: str | None = None,
    target_column: str | None = None,
    overwrite: bool = False,
    **read: Unpack[ReadKeywords],
) -> Parity:
    """Save `model` with a `model.onnx` that pipelines then run. `check` holds posts to compare the two on.

    ```python
    print(cosd_hf.export_onnx("runs/model", "runs/model-onnx", check="posts.csv"))
    ```
    """
    if not (find_spec("onnxruntime") and find_spec("onnxscript")):
        raise StanceError("Exporting needs the extra 'onnx'. Add it with: pip install onnxruntime onnxscript")
    how = ReadOptions(target=target, text_column=text_column, target_column=target_column, **read)
    with Workspace(output, overwrite, [model, check]) as workspace:
        posts = [] if check is None else read_uncoded(check, how, 1, _CHECKED_ROWS, 0, lambda: only_target(model))
        original = load_predictor(model, device="cpu", exact=True)
        targets = [*original.model.config.targets[:4], "a target that it has not seen"]
        queries = [Query(text, target) for target in targets for text in _SENTENCES]
        workspace.claim({})

        def add_graph(folder: Path) -> Parity:
            _write_graph(original.model, original.model.prepare(queries[1:4]).batch(range(3)), folder / ONNX_FILE)
            checked = [original.query(each.text, each.target) for each in posts] or queries
            parity = _compare(original, load_predictor(folder), checked)
            if not parity.largest_difference <= TOLERANCE:
                raise StanceError(f"The ONNX graph does not answer as the original does, so it was not kept. {parity}")
            return parity

        return workspace.publish(original.model, add_graph)


class _Graph(nn.Module):
    def __init__(self, model: StanceModel, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, tensors: list[Tensor]) -> Tensor:
        return self.model(**dict(zip(self.names, tensors, strict=True))).logits


def _write_graph(model: StanceModel, batch: dict[str, Tensor], path: Path) -> None:
    from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass

    graph, free = _Graph(model, list(batch)).eval(), torch.export.Dim.DYNAMIC
    shapes = [{0: free, 2: free} if values.dim() == 3 else {0: free} for values in batch.values()]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It reports each torchvision operator that it lacks.
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        graph(list(batch.values()))  # Tries the shortcuts now, which cannot be done while tracing.
        try:
            program: Any = torch.onnx.export(
                graph,
                (list(batch.values()),),
                input_names=list(batch),
                output_names=["logits"],
                dynamic_shapes=(shapes,),
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            kind = model.config.encoder_config.model_type
            raise StanceError(f"torch cannot export this {kind} encoder to ONNX. Use the model as it is.") from error
    ClearMetadataAndDocStringPass()(program.model)  # Its stack traces name local paths.
    program.model.metadata_props["fingerprint"] = fingerprint(model)
    program.save(path)


def _compare(original: Predictor, exported: Predictor, queries: list[Query]) -> Parity:
    scores = np.array([[row.probabilities for row in each.predict(queries)] for each in (original, exported)])
    labels = scores.argmax(2)
    shares = {name: (labels == index).mean(1).tolist() for index, name in enumerate(original.model.config.label_set)}
    return Parity(labels.shape[1], float((labels[0] == labels[1]).mean()), float(np.ptp(scores, axis=0).max()), shares)
