"""From computed features to an adapted model: the paper's game, then the additions that protect the user."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from sklearn.linear_model import Ridge
from torch import Tensor

from ...data.examples import Example
from ...metrics.baselines import rows_by_target, score_labels
from ...models.labels import STANCE_IDS, target_key
from ...models.modeling_stance import ZERO_SHOT_WEIGHT
from ..calibration import fit_scale
from ..coded import labels_of, prepare
from ..trainer import Trainer
from .arguments import METHODS, MIN_POSTS, DANArguments
from .objective import MinMax

# Chosen on pairs of UKP topics; docs/adapt.md says how.
_MOST_TRUST = 0.75
_NUDGE = 0.25
_RIDGE = 1.5
_SELF_TRAINING_WEIGHT = 5.0
_MIX_WEIGHT = 0.5


@dataclass
class Domain:
    """Rows and their features, [rows, passes, size]."""

    examples: Sequence[Example]
    features: Tensor

    @classmethod
    def encode(cls, model: Any, examples: Sequence[Example], trainer: Trainer, label: str) -> "Domain":
        return cls(examples, trainer.map_rows(prepare(model, examples), model.encode, label, exact=False))

    def target_ids(self, model: Any) -> Tensor:
        ids = [model.target_ids.get(target_key(each.target), -1) for each in self.examples]
        return torch.tensor(ids, device=self.features.device)

    @torch.no_grad()
    def output(self, model: Any) -> Any:
        return model.score(self.features, self.target_ids(model))

    @torch.no_grad()
    def raw_scores(self, model: Any) -> Tensor:
        return model.raw_scores(self.features, self.target_ids(model))[0]

    def standardised(self, model: Any) -> Tensor:
        return model.head.standardise(self.features, self.target_ids(model))

    def score(self, logits: Tensor) -> dict[str, Any]:
        return score_labels(logits.argmax(1).tolist(), self.examples)


def fit_head(
    model: Any,
    source: Domain,
    validation: Domain,
    destination: Domain,
    subjective: Tensor,
    arguments: DANArguments,
    trainer: Trainer,
) -> float:
    """Give `model` a new head for the destination, whose labels are not read. Returns the views' share of the vote."""
    torch.manual_seed(arguments.seed)
    head = _standardising_head(model, source, destination, arguments)
    labels = labels_of(source.examples, trainer.device)
    features = source.standardised(model), destination.standardised(model)
    trainer.fit(MinMax(model, features[0], labels, subjective, features[1], arguments))
    trust = 1.0
    if arguments.anchor and model.nli_head is not None:
        trust = _anchor(model, validation, destination)
    if arguments.balance:
        _balance(model, destination)
    if arguments.self_training:
        _self_train(model, destination, features[1])
    held = labels_of(validation.examples, trainer.device)
    head.weights[1] *= fit_scale(validation.output(model).logits, held, model.config.stances)
    return trust


def _standardising_head(model: Any, source: Domain, destination: Domain, arguments: DANArguments) -> Any:
    examples = [*source.examples, *destination.examples]
    features = torch.cat([source.features, destination.features]).flatten(1)
    domains = [rows for rows in rows_by_target(examples).values() if len(rows) >= MIN_POSTS]
    head = model.new_head(
        METHODS[arguments.method][1], [" ".join(examples[rows[0]].target.split()) for rows in domains]
    )
    head.centres[:] = features.mean(0)
    head.scale[:] = features.std(0).clamp(min=1e-3)
    for index, rows in enumerate(domains if arguments.centring else [], 1):
        head.centres[index] = features[rows].mean(0)
    return head


def _anchor(model: Any, validation: Domain, destination: Domain) -> float:
    """The views count by the share of zero-shot's error that they remove on held-out source rows."""
    scores = model.restrict(validation.raw_scores(model))
    start_error, views_error = (1 - validation.score(scores[:, part])["micro_f_avg"] for part in (0, 1))
    trust = min(max(1.05 - views_error / max(start_error, 0.01), 0.0), _MOST_TRUST)
    trust *= min(len(validation.examples) / 50, 1)  # A handful of rows shows too little.
    start, views = destination.raw_scores(model)[:, :2, _trained(model)].unbind(1)
    # A start that leans one way whatever the post says must not outvote the views by its bias alone.
    same_scale = float(0.8 * start.std(0).norm().max(start.mean(0).norm() / 2) / views.std(0).norm().clamp(min=1e-6))
    model.head.weights[0] = torch.tensor([ZERO_SHOT_WEIGHT, 0, 0, 0])
    model.head.weights[1] = _MIX_WEIGHT * torch.tensor([1 - trust, trust * same_scale, 0, 0])
    return trust


def _balance(model: Any, destination: Domain) -> None:
    """Go part of the way to equal shares. The whole way would harm a target whose true shares are lopsided."""
    logits, ids = destination.output(model).logits[:, _trained(model)], destination.target_ids(model)
    for target in ids[ids >= 0].unique():
        offsets = torch.zeros_like(logits[0])
        for _ in range(30):
            offsets -= (len(offsets) * (logits[ids == target] + offsets).softmax(1).mean(0)).clamp(min=1e-4).log()
        model.head.offsets[target + 1, _trained(model)] = offsets
    model.head.weights[1, 2] = _NUDGE


@torch.no_grad()
def _self_train(model: Any, destination: Domain, standardised: Tensor) -> None:
    """A strongly smoothed fit to the model's own labels, so that a post leans towards the posts that resemble it."""
    own_labels = torch.eye(3)[destination.output(model).logits.argmax(1).cpu()]
    ridge = Ridge(_RIDGE * standardised.shape[1]).fit(standardised.double().cpu().numpy(), own_labels.numpy())
    model.head.self_training.weight.copy_(torch.from_numpy(ridge.coef_))
    model.head.self_training.bias.copy_(torch.from_numpy(ridge.intercept_))
    model.head.weights[1, 3] = _SELF_TRAINING_WEIGHT


def _trained(model: Any) -> list[int]:
    return [STANCE_IDS[stance] for stance in model.config.stances]
