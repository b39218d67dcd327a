"""Where training begins: a general model, one of the user's own, or a bare encoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..loading import StanceLoader, locate
from ..models.configuration_stance import ZERO_SHOT_HYPOTHESES
from ..models.encoders import WITH_VIEWS, nli_label
from ..models.labels import STANCES, LabelSet
from ..models.modeling_cosd import CoSDForStanceDetection
from ..models.modeling_stance import StanceModel
from ..models.pretrained import load_encoder
from ..models.scorers import EntailmentScorer


@dataclass
class Start:
    """
    Attributes:
        model: It has one scorer: the semantic one, or the entailment scorer of an NLI checkpoint.
        is_blank: That scorer is random.
    """

    model: CoSDForStanceDetection
    is_blank: bool = False

    @classmethod
    def load(cls, name: str | Path | None, encoder: str | Path | None, pooling: str | None = None) -> "Start":
        if encoder is None:
            return cls._from_model(StanceLoader.from_pretrained(name).float())
        loaded = load_encoder(locate(encoder), pooling)
        if loaded.pooling == "nli":
            return cls(CoSDForStanceDetection.zero_shot(loaded))
        return cls(CoSDForStanceDetection.from_loaded_encoder(loaded), is_blank=True)

    @classmethod
    def _from_model(cls, whole: StanceModel) -> "Start":
        """Topics, neighbours and views belong to the rows that they were fitted on, so they stay behind."""
        config = whole.config
        own = next((name for name in ("semantic", "entailment", "zero_shot") if name in whole.scorers), None)
        name = "semantic" if own in ("semantic", None) else "entailment"
        settings = {key: getattr(config, key) for key in ("classes", "untrained", "data_hashes")}
        if config.pooling.endswith(WITH_VIEWS):
            settings["pooling"] = config.pooling.removesuffix(WITH_VIEWS)
            del whole.encoder.view_attention
        model = CoSDForStanceDetection.on_encoder_of(whole, scorers=[name], **settings)
        if own is not None:
            weights, passes = whole.scorers[own].state_dict(), len(config.hypotheses)
            if own == "semantic":
                by_pass = weights["classifier.weight"].unflatten(1, (passes, -1))
                weights["classifier.weight"] = by_pass[..., : model.feature_size // passes].flatten(1)
            model.scorers[name].load_state_dict(weights)
            model.score_weights[:] = float(whole.score_weights[0, list(whole.scorers).index(own)]) or 1.0
        return cls(model, is_blank=own is None)

    @property
    def knows_stance(self) -> bool:
        """It was trained for stance, so it needs only a small change."""
        return "semantic" in self.model.scorers and not self.is_blank

    def predicts(self, labels: LabelSet) -> bool:
        own = self.model.config
        return not self.is_blank and all(own.label_set.find(name) in own.trained_ids for name in labels)

    def model_for(self, labels: LabelSet, hypotheses: Sequence[str] | None, **settings: Any) -> CoSDForStanceDetection:
        """A model to fine-tune, on this one's encoder. Each class that the start knows begins where it stands."""
        if hypotheses is None:
            hypotheses = self.model.config.hypotheses if self.knows_stance else [self.model.pooling.hypothesis]
        settings |= {"hypotheses": list(hypotheses), "classes": labels.names, "ordinal": labels.ordinal}
        model = CoSDForStanceDetection.on_encoder_of(self.model, **settings)
        if not self.is_blank:
            self.hand_over(model)
        return model

    @torch.no_grad()
    def hand_over(self, model: StanceModel) -> None:
        """Set the model's semantic scorer to ours, on as many of its passes and features as both have."""
        head, passes = model.scorers["semantic"].classifier, len(model.config.hypotheses)
        (scorer,) = self.model.scorers.values()
        if isinstance(scorer, EntailmentScorer):
            nodes, bias = _from_nli(scorer, model.config.hypotheses)
        else:
            weights = (self.model.score_weights[0, 0] * each for each in scorer.classifier.parameters())
            nodes, bias = next(weights).unflatten(1, (len(self.model.config.hypotheses), -1))[:, :passes], next(weights)
        own = head.weight.zero_().unflatten(1, (passes, -1))[:, : nodes.shape[1], : nodes.shape[2]]
        for row, name in enumerate(model.config.classes):
            if (found := LabelSet(tuple(self.model.config.classes)).find(name)) is not None:
                own[row], head.bias[row] = nodes[found], bias[found]


def _from_nli(scorer: EntailmentScorer, hypotheses: Sequence[str]) -> tuple[Tensor, Tensor]:
    """Favor starts as entailment of the first hypothesis; against as that of the second, or as contradiction."""
    config, rows = scorer.config.encoder_config, torch.cat([scorer.head.weight, scorer.head.bias[:, None]], dim=1)
    entail = nli_label(config, "entail")
    other = next(index for index in range(len(rows)) if index != entail)
    contradict, neutral = (other if (i := nli_label(config, name)) is None else i for name in ("contra", "neutral"))
    nodes = rows.new_zeros(len(STANCES), len(hypotheses), rows.shape[1])
    nodes[0, 0] = rows[entail] - rows[neutral]
    if len(hypotheses) > 1:
        nodes[1, 1] = nodes[0, 0]
    else:
        nodes[1, 0] = rows[contradict] - rows[neutral]
    if tuple(hypotheses) == ZERO_SHOT_HYPOTHESES:  # The threshold for `none` suits this wording only.
        nodes[:2, 0, -1] -= scorer.threshold
    nodes /= 2  # An NLI head is far surer of itself than it should be of a stance.
    return nodes[..., :-1], nodes[..., -1].sum(1)
