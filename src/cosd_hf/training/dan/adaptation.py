"""From computed features to an adapted model: the paper's game, then the additions that protect the user."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from sklearn.linear_model import Ridge
from torch import Tensor

from ...data.examples import Example
from ...metrics.baselines import rows_by_target, score_labels
from ...metrics.scores import headline
from ...models.labels import STANCES, LabelSet
from ...models.modeling_dan import DANForDomainAdaptation
from ...models.modeling_stance import StanceModel
from ...models.scorers import Encoded
from ..calibration import fit_scale
from ..data import TrainingData, labels_of, prepare
from ..privacy import target_settings
from ..start import Start
from ..trainer import Trainer
from .arguments import METHODS, MIN_POSTS, DANArguments
from .objective import DANObjective

# Chosen on pairs of UKP topics; docs/adapt.md says how.
_MOST_TRUST = 0.75
_NUDGE = 0.25
_RIDGE = 1.5
_SELF_TRAINING_WEIGHT = 5.0
_MIX_WEIGHT = 2.0


@dataclass
class Domain:
    """Rows and their features, [rows, passes, size]."""

    examples: Sequence[Example]
    features: Tensor

    @classmethod
    def encode(cls, model: StanceModel, examples: Sequence[Example], trainer: Trainer, label: str) -> "Domain":
        return cls(examples, trainer.encode(model, prepare(model, examples), label, exact=False).features)

    def encoded(self, model: StanceModel) -> Encoded:
        ids = [model.known.id_of(each.target) for each in self.examples]
        return Encoded(self.features, torch.tensor(ids, device=self.features.device))

    @torch.no_grad()
    def output(self, model: StanceModel) -> Any:
        return model.score(self.encoded(model))

    @torch.no_grad()
    def raw_scores(self, model: StanceModel) -> Tensor:
        return model.raw_scores(self.encoded(model))[0]

    def score(self, logits: Tensor, labels: LabelSet) -> dict[str, Any]:
        return score_labels(logits.argmax(1).tolist(), self.examples, labels)


def new_model(
    start: Start, source: TrainingData, posts: Sequence[Example], arguments: DANArguments
) -> DANForDomainAdaptation:
    """Its first scorer is the start's, where that can answer with these classes; then come the views."""
    config, examples = start.model.config, [*source.training, *posts]
    asks_nli = "entailment" in start.model.scorers and source.labels.names == STANCES
    own = ["zero_shot"] if asks_nli else ["semantic"] if start.predicts(source.labels) else []
    domains = [examples[rows[0]].target for rows in rows_by_target(examples).values() if len(rows) >= MIN_POSTS]
    torch.manual_seed(arguments.seed)
    model = DANForDomainAdaptation.on_encoder_of(
        start.model,
        scorers=[*own, "views"],
        pooling=config.pooling.replace("nli+mean", "nli").replace("nli", "nli+mean"),
        hypotheses=list(arguments.hypotheses or config.hypotheses),
        max_text_length=arguments.max_length,
        classes=source.labels.names,
        ordinal=source.labels.ordinal,
        untrained=source.untrained,
        views=METHODS[arguments.method][1],
        **target_settings(examples, domains),
    )
    if asks_nli:
        model.scorers["zero_shot"].take_head(start.model.scorers["entailment"].head)
    elif own:
        start.hand_over(model)
    return model


def has_start(model: StanceModel) -> bool:
    return model.config.scorers[0] != "views"


def fit_head(
    model: StanceModel,
    source: Domain,
    validation: Domain,
    destination: Domain,
    subjective: Tensor,
    arguments: DANArguments,
    trainer: Trainer,
) -> float:
    """Fit a new model to the destination, whose labels are not read. Returns the views' share of the vote."""
    _standardise(model, [source, destination], bool(arguments.centring))
    features = [model.scorers["views"].standardise(each.encoded(model)) for each in (source, destination)]
    labels = labels_of(source.examples, trainer.device)
    trainer.fit(DANObjective(model, features[0], labels, subjective, features[1], arguments))
    trust = 1.0
    if arguments.anchor and has_start(model):
        trust = _anchor(model, validation, destination)
    else:
        model.score_weights[:, 0], model.score_weights[:, -1] = 0, 1
    if arguments.balance:
        _balance(model, destination)
    if arguments.self_training:
        _self_train(model, destination, features[1])
    held = labels_of(validation.examples, trainer.device)
    model.score_weights[1] *= fit_scale(validation.output(model).logits, held, model.config.trained_ids)
    return trust


def _standardise(model: StanceModel, domains: list[Domain], centring: bool) -> None:
    features = torch.cat([each.features for each in domains]).flatten(1)
    ids, views = torch.cat([each.encoded(model).target_ids for each in domains]), model.scorers["views"]
    views.centres[:], views.scale[:] = features.mean(0), features.std(0).clamp(min=1e-3)
    for target in ids[ids >= 0].unique() if centring else []:
        views.centres[target + 1] = features[ids == target].mean(0)


def _anchor(model: StanceModel, validation: Domain, destination: Domain) -> float:
    """The views count by the share of the start's error that they remove on held-out source rows."""
    scores, labels = model.mask_untrained(validation.raw_scores(model)), model.config.label_set
    start_error, views_error = (1 - headline(validation.score(scores[:, part], labels)) for part in (0, 1))
    trust = min(max(1.05 - views_error / max(start_error, 0.01), 0.0), _MOST_TRUST)
    trust *= min(len(validation.examples) / 50, 1)  # A handful of rows shows too little.
    start, views = destination.raw_scores(model)[:, :2, model.config.trained_ids].unbind(1)
    # A start that leans one way whatever the post says must not outvote the views by its bias alone.
    same_scale = float(0.8 * start.std(0).norm().max(start.mean(0).norm() / 2) / views.std(0).norm().clamp(min=1e-6))
    model.score_weights[1] = (
        _MIX_WEIGHT * float(model.score_weights[0, 0]) * torch.tensor([1 - trust, trust * same_scale])
    )
    return trust


def _balance(model: StanceModel, destination: Domain) -> None:
    """Go part of the way to equal shares. The whole way would harm a target whose true shares are lopsided."""
    trained, ids = model.config.trained_ids, destination.encoded(model).target_ids
    logits, scorer = destination.output(model).logits[:, trained], model.add_scorer("class_balance")
    for target in ids[ids >= 0].unique():
        offsets = torch.zeros_like(logits[0])
        for _ in range(30):
            offsets -= (len(offsets) * (logits[ids == target] + offsets).softmax(1).mean(0)).clamp(min=1e-4).log()
        scorer.offsets[target + 1, trained] = offsets
    model.score_weights[1, -1] = _NUDGE


@torch.no_grad()
def _self_train(model: StanceModel, destination: Domain, standardised: Tensor) -> None:
    """A strongly smoothed fit to the model's own labels, so that a post leans towards the posts that resemble it."""
    own_labels = torch.eye(model.config.num_labels)[destination.output(model).logits.argmax(1).cpu()]
    ridge = Ridge(_RIDGE * standardised.shape[1]).fit(standardised.cpu().double().numpy(), own_labels.numpy())
    scorer = model.add_scorer("self_training")
    scorer.load_state_dict(model.scorers["views"].state_dict(), strict=False)  # The same centres and scale.
    scorer.linear.weight.copy_(torch.from_numpy(ridge.coef_).float())
    scorer.linear.bias.copy_(torch.from_numpy(ridge.intercept_).float())
    model.score_weights[1, -1] = _SELF_TRAINING_WEIGHT
