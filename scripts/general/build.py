"""Rebuild a general model's adapter from the posts in written/. Run it again to resume.

`default` must be built first: `fast` also learns from the probabilities that it gave while it trained.
"""

import argparse
import json
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor

from cosd_hf import CoSDForStanceDetection
from cosd_hf.export.workspace import Workspace
from cosd_hf.general import ADAPTER_FILE, FOLDERS, cut_encoder
from cosd_hf.models.configuration_stance import FORMAT_VERSION
from cosd_hf.models.inputs import Query
from cosd_hf.models.labels import LabelSet
from cosd_hf.training.arguments import RunArguments, Settings
from cosd_hf.training.fine_tuning import FineTuning, unfrozen
from cosd_hf.training.frozen import RowEncoder
from cosd_hf.training.start import Start
from cosd_hf.training.trainer import Trainer

WRITTEN = Path(__file__).parent / "written"
REPLY = '{text} (in reply to: "{parent}")'
SMOOTHING = 0.05
STRANGERS = 0.04  # The share of posts that are also paired with a target from another file, as `none`.


@dataclass(frozen=True)
class Plan:
    encoder: str
    revision: str
    layers: list[int]
    frozen: int
    learning_rate: float
    temperature: float = 1.0
    offsets: tuple[float, float, float] = (0.0, 0.0, 0.0)


PLANS = {
    # The last layer stays, since the NLI head reads it and it runs on one token only.
    "default": Plan(
        "MoritzLaurer/deberta-v3-large-zeroshot-v2.0", "cf44676c28ba7312e5c5f8f8d2c22b3e0c9cdae2", [*range(20), 23], 9, 7e-4
    ),
    "fast": Plan(
        "MoritzLaurer/deberta-v3-base-zeroshot-v2.0", "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8", [*range(12)], 4, 1e-3
    ),
}


def read_pairs(files: list[Path]) -> list[tuple[Query, int]]:
    by_file: dict[Path, list[tuple[Query, int]]] = {}
    for path in files:
        for line in path.read_text("utf-8").splitlines():
            text, *fields = line.split("\t")
            for parent in (field[2:] for field in fields if field.startswith("p:")):
                text = REPLY.format(text=text, parent=parent)
            labelled = [field for field in fields if field[:2] in ("f:", "a:", "n:")]
            by_file.setdefault(path, []).extend((Query(text, each[2:]), "fan".index(each[0])) for each in labelled)
    chooser, pairs = random.Random(0), [pair for own in by_file.values() for pair in own]
    for path, own in by_file.items():
        others = [pair for other, theirs in by_file.items() if other != path for pair in theirs]
        strangers = zip(chooser.sample(own, int(STRANGERS * len(own))), chooser.choices(others, k=len(own)), strict=False)
        pairs += [(Query(one.text, other.target), 2) for (one, _), (other, _) in strangers]
    return pairs


class Lessons(FineTuning):
    """Notes what the model says of each pair just before it learns from it, which costs no further pass."""

    def __init__(self, encode: RowEncoder, labels: Tensor, settings: Settings) -> None:
        super().__init__(encode, labels, settings, head_factor=1)
        self.said = torch.full_like(labels, torch.nan)

    def logits(self, rows: np.ndarray) -> Tensor:
        logits = super().logits(rows)
        self.said[rows] = logits.detach().softmax(1).to(self.said.device)
        return logits


def learnt(model: CoSDForStanceDetection) -> dict[str, Tensor]:
    return {name: each.detach().clone() for name, each in model.named_parameters() if each.requires_grad}


def new_model(plan: Plan, trainer: Trainer) -> CoSDForStanceDetection:
    start = Start(CoSDForStanceDetection.zero_shot(cut_encoder(plan.encoder, plan.revision, plan.layers)))
    model = start.model_for(LabelSet(), None, max_text_length=256).to(trainer.device)
    if trainer.bfloat16:  # Only the adapter is kept, so the encoder can do without float32.
        model.encoder.bfloat16()
    return model


def write(name: str, plan: Plan, model: CoSDForStanceDetection, adapter: dict[str, Tensor], folder: Path) -> None:
    head = "scorers.semantic.classifier"
    adapter[f"{head}.weight"] = adapter[f"{head}.weight"] / plan.temperature
    adapter[f"{head}.bias"] = (adapter[f"{head}.bias"] + torch.tensor(plan.offsets)) / plan.temperature
    config = {
        "model_type": "cosd",
        "format_version": FORMAT_VERSION,
        "general_model": name,
        "base_encoder": plan.encoder,
        "base_revision": plan.revision,
        "base_layers": plan.layers,
        "hypotheses": model.config.hypotheses,
    }
    folder.mkdir(parents=True, exist_ok=True)
    save_file({key: each.half().cpu() for key, each in adapter.items()}, folder / ADAPTER_FILE)
    (folder / ADAPTER_FILE).chmod(0o644)
    (folder / "config.json").write_text(json.dumps(config) + "\n")
