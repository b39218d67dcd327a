"""Rebuild a general model's adapter from the posts in written/.

On one slow CPU core, `default` takes about 170 minutes and `fast` 80. A rebuild draws other pairs than the shipped
adapters did, so expect their scores only within noise.
"""

import argparse
import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor

from cosd_hf import CoSDForStanceDetection, LabelSet
from cosd_hf.general import ADAPTER_FILE, FOLDERS, cut_encoder
from cosd_hf.models.configuration_stance import FORMAT_VERSION
from cosd_hf.models.inputs import REPLY, Query
from cosd_hf.training.arguments import RunArguments, Settings
from cosd_hf.training.fine_tuning import FineTuning, keeping, unfrozen
from cosd_hf.training.frozen import RowEncoder
from cosd_hf.training.start import Start
from cosd_hf.training.trainer import Trainer

WRITTEN = Path(__file__).parent / "written"
SMOOTHING = 0.05
STRANGERS = 0.03  # The share of pairs whose text also gets a target from another file, as `none`.
BURIED = 0.08  # The share that also stands amid neutral prose, as in a window of a long text.
ANSWERED = 0.08  # The share that also becomes the parent of a bare answer, such as "Exactly!".
PROSE = ("passages", "prose", "stories")
HARD_FILES = ("forums", "prose", "sarcasm", "stories")
PLAIN, HARD, AMID_PROSE, ANSWER = range(4)
HEAD = "scorers.semantic.classifier"


class Round(NamedTuple):
    """One pass over `pairs` drawn pairs of text and target.

    `weights` are the chances of each kind of pair. The adapter keeps the share `kept` of what the pass changes:
    with all of a pass over mostly hard pairs, it calls much plain opposition `favor`.
    """

    pairs: int
    rate: float
    weights: tuple[float, float, float, float]
    kept: float = 1.0


@dataclass(frozen=True)
class Plan:
    """
    Attributes:
        layers: Those of the encoder that stay.
        frozen: How many of them, from the bottom, get no adapter.
        strength: How much of the adapter is merged. At full strength, the large encoder loses some of what it knew
            of real posts (Wortsman et al., 2022).
        temperature, offsets: They temper and shift the logits. Choose all three on validation rows of public corpora.
    """

    encoder: str
    revision: str
    layers: list[int]
    frozen: int
    rounds: list[Round]
    strength: float = 1.0
    temperature: float = 1.0
    offsets: tuple[float, float, float] = (0.0, 0.0, 0.0)


PLANS = {
    "default": Plan(
        "MoritzLaurer/deberta-v3-large-zeroshot-v2.0",
        "cf44676c28ba7312e5c5f8f8d2c22b3e0c9cdae2",
        layers=[*range(20), 23],  # The NLI head reads the last one, and it runs on one token only.
        frozen=9,
        rounds=[
            Round(7000, 7e-4, (1, 0, 0, 0)),
            Round(2200, 4e-4, (1, 12, 5, 0), 0.5),
            Round(3000, 3e-4, (1, 1, 2, 4)),
        ],
        strength=0.75,
        temperature=1.1,
        offsets=(0.0, 0.25, 0.25),
    ),
    "fast": Plan(
        "MoritzLaurer/deberta-v3-base-zeroshot-v2.0",
        "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8",
        layers=[*range(12)],
        frozen=4,
        rounds=[
            Round(7000, 1e-3, (1, 0, 0, 0)),
            Round(3000, 6e-4, (1, 12, 5, 0), 0.5),
            Round(7000, 6e-4, (1, 1, 2, 4)),
        ],
        temperature=1.2,
        offsets=(0.0, 0.25, 0.0),
    ),
}


def read_pairs(path: Path) -> list[tuple[Query, int]]:
    pairs = []
    for line in path.read_text("utf-8").removesuffix("\n").split("\n"):
        text, *fields = line.split("\t")
        for parent in (field[2:] for field in fields if field.startswith("p:")):
            text = REPLY.format(text=text, parent=parent)
        pairs += [(Query(text, field[2:]), "fan".index(field[0])) for field in fields if not field.startswith("p:")]
    return pairs


def buried(pairs: list[tuple[Query, int]], chooser: random.Random) -> list[tuple[Query, int]]:
    prose = [pair for name in PROSE for pair in read_pairs(WRITTEN / f"{name}.tsv")]
    takes_sides = {query.text for query, label in prose if label != 2}
    neutral = sorted({part for query, _ in prose if query.text not in takes_sides for part in query.text.split(". ")})
    made = []
    for query, label in pairs:
        sentences = [part.rstrip(".") + "." for part in chooser.sample(neutral, chooser.randint(2, 5))]
        if chooser.random() < 0.7:
            sentences.insert(chooser.randint(0, len(sentences)), query.text)
        else:
            label = 2
        made.append((query._replace(text=" ".join(sentences)), label))
    return made


def answered(pairs: list[tuple[Query, int]], chooser: random.Random) -> list[tuple[Query, int]]:
    answers = [line.split("\t") for line in (WRITTEN / "answers.txt").read_text("utf-8").splitlines()]
    labels = {"agrees": (0, 1, 2), "disagrees": (1, 0, 2), "neither": (2, 2, 2)}  # By the parent's label.
    return [
        (query._replace(text=REPLY.format(text=answer, parent=query.text)), labels[kind][label])
        for (query, label), (kind, answer) in zip(pairs, chooser.choices(answers, k=len(pairs)), strict=True)
    ]


def lessons() -> tuple[list[tuple[Query, int]], np.ndarray]:
    """All pairs, and the kind of each."""
    files, chooser = {path.stem: read_pairs(path) for path in sorted(WRITTEN.glob("*.tsv"))}, random.Random(0)
    pairs = [pair for own in files.values() for pair in own]
    kinds = [HARD if name in HARD_FILES else PLAIN for name, own in files.items() for _ in own]
    for own in files.values():
        others = [query.target for theirs in files.values() if theirs is not own for query, _ in theirs]
        for query, _ in chooser.sample(own, int(STRANGERS * len(own))):
            pairs.append((query._replace(target=chooser.choice(others)), 2))
            kinds.append(PLAIN)
    amid = buried(chooser.sample(pairs, int(BURIED * len(pairs))), chooser)
    parents = [pair for name, own in files.items() if name not in (*HARD_FILES, "replies") for pair in own]
    answers = answered(chooser.sample(parents, int(ANSWERED * len(pairs))), chooser)
    return pairs + amid + answers, np.array(kinds + [AMID_PROSE] * len(amid) + [ANSWER] * len(answers))


def train(plan: Plan, trainer: Trainer) -> dict[str, Tensor]:
    pairs, kinds = lessons()
    torch.manual_seed(0)
    start = Start(CoSDForStanceDetection.zero_shot(cut_encoder(plan.encoder, plan.revision, plan.layers)))
    model, rounds = start.model_for(LabelSet(), None, max_text_length=256).to(trainer.device), []
    for number, each in enumerate(plan.rounds):
        weights = np.array(each.weights)[kinds]
        drawn = np.random.default_rng(number).choice(len(pairs), each.pairs, False, weights / weights.sum())
        queries, labels = zip(*(pairs[index] for index in drawn), strict=True)
        encode = RowEncoder(model, model.prepare(queries), plan.frozen, trainer)
        smoothed = torch.eye(3, device=trainer.device)[list(labels)] * (1 - SMOOTHING) + SMOOTHING / 3
        rounds.append((encode, smoothed, Settings(epochs=1, batch_size=16, learning_rate=each.rate)))
    with unfrozen(encode, trainer, adapter=True):
        adapter = {name: each.data for name, each in model.named_parameters() if each.requires_grad}
        for each, arguments in zip(plan.rounds, rounds, strict=True):
            with keeping(model, each.kept):
                trainer.fit(FineTuning(*arguments, head_factor=1))
        return {name: weights.cpu() for name, weights in adapter.items()}


def write(name: str, plan: Plan, adapter: dict[str, Tensor], folder: Path) -> None:
    head = {
        f"{HEAD}.weight": adapter[f"{HEAD}.weight"] / plan.temperature,
        f"{HEAD}.bias": (adapter[f"{HEAD}.bias"] + torch.tensor(plan.offsets)) / plan.temperature,
    }
    ups = {key: each * plan.strength for key, each in adapter.items() if key.endswith(".up")}
    config = {
        "model_type": "cosd",
        "format_version": FORMAT_VERSION,
        "general_model": name,
        "base_encoder": plan.encoder,
        "base_revision": plan.revision,
        "base_layers": plan.layers,
        "hypotheses": ["I support {target}."],
    }
    folder.mkdir(parents=True, exist_ok=True)
    save_file({key: each.half() for key, each in (adapter | ups | head).items()}, folder / ADAPTER_FILE)
    (folder / ADAPTER_FILE).chmod(0o644)
    (folder / "config.json").write_text(json.dumps(config) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=PLANS)
    name = parser.parse_args().name
    write(name, PLANS[name], train(PLANS[name], Trainer(RunArguments())), FOLDERS[name])


if __name__ == "__main__":
    main()
