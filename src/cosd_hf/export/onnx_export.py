"""`cosd export`: the whole network as one ONNX graph, kept only if it answers as the original does."""

import logging
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..data.columns import ReadOptions
from ..data.uncoded import read_uncoded
from ..fingerprint import fingerprint
from ..loading import load_pipeline, only_target
from ..models.errors import StanceError
from ..models.labels import STANCES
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
    shares: dict[str, list[float]]  # For each stance: the original's, then the export's.

    def __str__(self) -> str:
        shares = ", ".join(f"{stance} {before:.1%} / {after:.1%}" for stance, (before, after) in self.shares.items())
        return (
            f"On {self.rows:,} rows, {self.agreement:.1%} of the labels agree and no score differs by more than "
            f"{self.largest_difference:.1e}.\nClass shares, original / ONNX: {shares}."
        )


def export_onnx(model: Any, output: str | Path, *, check: Any = None, overwrite: bool = False, **layout: Any) -> Parity:
    """Save `model` with a `model.onnx` that pipelines then run. `check` holds posts to compare the two on."""
    workspace = Workspace(output, overwrite, [model, check])
    posts = (
        None
        if check is None
        else read_uncoded(check, ReadOptions(**layout), 1, _CHECKED_ROWS, 0, lambda: only_target(model))
    )
    original = load_pipeline(model, device="cpu")
    targets = [*original.model.fitted_targets[:4], "a target that it has not seen"]
    items = [{"text": text, "target": target} for target in targets for text in _SENTENCES]
    checked = items if posts is None else [{"text": each.text, "target": each.target} for each in posts]
    workspace.claim({})

    def add_graph(folder: Path) -> Parity:
        _write_graph(original.model, original.model.collate(items[1:4]), folder / ONNX_FILE)
        parity = _compare(original(checked), load_pipeline(folder)(checked))
        if not parity.largest_difference <= TOLERANCE:
            raise StanceError(f"The ONNX graph does not answer as the original does, so it was not kept. {parity}")
        return parity

    return workspace.publish(original.model, add_graph)


class _Graph(nn.Module):
    def __init__(self, model: Any, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, tensors: list[Tensor]) -> dict[str, Tensor]:
        output = self.model(**dict(zip(self.names, tensors, strict=True)))
        details = {name: values for name, values in output.details.items() if name not in self.names}
        return {"logits": output.logits, "parts": output.parts, **details}


def _write_graph(model: Any, batch: dict[str, Tensor], path: Path) -> None:
    from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass

    graph, free = _Graph(model, list(batch)).eval(), torch.export.Dim.DYNAMIC
    shapes = [{0: free, 2: free} if values.dim() == 3 else {0: free} for values in batch.values()]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It reports each torchvision operator that it lacks.
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        outputs = list(graph(list(batch.values())))
        try:
            program: Any = torch.onnx.export(
                graph,
                (list(batch.values()),),
                input_names=list(batch),
                output_names=outputs,
                dynamic_shapes=(shapes,),
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            kind = model.config.encoder_config.model_type
            raise StanceError(f"torch cannot export this {kind} encoder to ONNX. Use the model as it is.") from error
    ClearMetadataAndDocStringPass()(program.model)  # Its stack traces name local paths.
    program.model.metadata_props["fingerprint"] = fingerprint(model)
    program.save(path)


def _compare(*results: list[dict[str, Any]]) -> Parity:
    scores = np.array([[list(result["scores"].values()) for result in each] for each in results])
    labels = scores.argmax(2)
    shares = {stance: (labels == index).mean(1).tolist() for index, stance in enumerate(STANCES)}
    return Parity(labels.shape[1], float((labels[0] == labels[1]).mean()), float(np.ptp(scores, axis=0).max()), shares)
