"""Rebuild a general model's adapter from the posts in written/. Run it again to resume.

On one slow CPU core, `default` takes 100 minutes and `fast` 30.
"""

import argparse
import json
import random
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from cosd_hf import CoSDForStanceDetection, LabelSet
from cosd_hf.export.workspace import Workspace
from cosd_hf.general import ADAPTER_FILE, FOLDERS, cut_encoder
from cosd_hf.loading import load_predictor
from cosd_hf.models.configuration_stance import FORMAT_VERSION
from cosd_hf.models.inputs import REPLY, Query
from cosd_hf.training.arguments import RunArguments, Settings
from cosd_hf.training.fine_tuning import FineTuning, unfrozen
from cosd_hf.training.frozen import RowEncoder
from cosd_hf.training.start import Start
from cosd_hf.training.trainer import Trainer

WRITTEN = Path(__file__).parent / "written"
SMOOTHING = 0.05
STRANGERS = 0.03  # The share of pairs whose text also gets a target from another file, as `none`.
BURIED = 0.08  # The share that also stands amid neutral prose, as in a window of a long text.
PROSE = ("passages", "prose", "stories")
HEAD = "scorers.semantic.classifier"


@dataclass(frozen=True)
class Plan:
    """
    Attributes:
        layers: Those of the encoder that stay.
        frozen: How many of them, from the bottom, get no adapter.
        pairs: How many pairs of text and target are drawn to learn from; `None` for all.
        teacher: A general model whose probabilities are mixed into the written labels.
        temperature, offsets: They temper and shift the logits. Choose them on the validation rows of public corpora.
    """

    encoder: str
    revision: str
    layers: list[int]
    frozen: int
    settings: Settings
    pairs: int | None = None
    teacher: str | None = None
    temperature: float = 1.0
    offsets: tuple[float, float, float] = (0.0, 0.0, 0.0)


PLANS = {
    "default": Plan(
        "MoritzLaurer/deberta-v3-large-zeroshot-v2.0",
        "cf44676c28ba7312e5c5f8f8d2c22b3e0c9cdae2",
        layers=[*range(20), 23],  # The NLI head reads the last one, and it runs on one token only.
        frozen=9,
        settings=Settings(epochs=1, batch_size=32, learning_rate=7e-4),
        temperature=1.3,
        offsets=(0.0, 0.0, 0.25),
    ),
    "fast": Plan(
        "MoritzLaurer/deberta-v3-base-zeroshot-v2.0",
        "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8",
        layers=[*range(12)],
        frozen=2,
        settings=Settings(epochs=2, batch_size=64, learning_rate=1e-3),
        teacher="default",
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


def lessons(teacher: str | None) -> tuple[list[Query], Tensor]:
    """Pairs of text and target, and the probabilities to learn for each."""
    files, chooser = [read_pairs(path) for path in sorted(WRITTEN.glob("*.tsv"))], random.Random(0)
    pairs = [pair for own in files for pair in own]
    for own in files:
        others = [query.target for theirs in files if theirs is not own for query, _ in theirs]
        for query, _ in chooser.sample(own, int(STRANGERS * len(own))):
            pairs.append((query._replace(target=chooser.choice(others)), 2))
    pairs += buried(chooser.sample(pairs, int(BURIED * len(pairs))), chooser)
    queries = [query for query, _ in pairs]
    written = torch.eye(3)[[label for _, label in pairs]] * (1 - SMOOTHING) + SMOOTHING / 3
    if teacher is None:
        return queries, written
    # A teacher can also say what a post makes of the targets of the posts around it.
    around = [one._replace(target=other.target) for one, other in zip(queries[::2], queries[5::2], strict=False)]
    queries += around
    taught = torch.tensor([each.probabilities for each in load_predictor(teacher).predict(queries)])
    taught[: len(written)] = 0.7 * taught[: len(written)] + 0.3 * written
    return queries, taught


def train(plan: Plan, trainer: Trainer) -> dict[str, Tensor]:
    queries, probabilities = lessons(plan.teacher)
    if plan.pairs is not None:
        drawn = random.Random(0).sample(range(len(queries)), plan.pairs)
        queries, probabilities = [queries[index] for index in drawn], probabilities[drawn]
    torch.manual_seed(0)
    start = Start(CoSDForStanceDetection.zero_shot(cut_encoder(plan.encoder, plan.revision, plan.layers)))
    model = start.model_for(LabelSet(), None, max_text_length=256).to(trainer.device)
    encode = RowEncoder(model, model.prepare(queries), plan.frozen, trainer)
    with unfrozen(encode, trainer, adapter=True):
        trainer.fit(FineTuning(encode, probabilities.to(trainer.device), plan.settings, head_factor=1))
        return {name: each.detach().cpu() for name, each in model.named_parameters() if each.requires_grad}


def write(name: str, plan: Plan, adapter: dict[str, Tensor], folder: Path) -> None:
    head = {
        f"{HEAD}.weight": adapter[f"{HEAD}.weight"] / plan.temperature,
        f"{HEAD}.bias": (adapter[f"{HEAD}.bias"] + torch.tensor(plan.offsets)) / plan.temperature,
    }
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
    save_file({key: each.half() for key, each in (adapter | head).items()}, folder / ADAPTER_FILE)
    (folder / ADAPTER_FILE).chmod(0o644)
    (folder / "config.json").write_text(json.dumps(config) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=PLANS)
    name = parser.parse_args().name
    with Workspace(Path("runs") / f"general-{name}") as workspace:
        workspace.claim(
            {"plan": PLANS[name], "posts": {path.name: path.stat().st_size for path in WRITTEN.glob("*.tsv")}}
        )
        write(name, PLANS[name], train(PLANS[name], Trainer(RunArguments(), workspace)), FOLDERS[name])


if __name__ == "__main__":
    main()
