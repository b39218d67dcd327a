"""What every stance model shares: the encoder, the inputs, the zero-shot score and the output."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers.utils import ModelOutput

from .checkpoints import WholeCheckpoint
from .configuration_stance import DEFAULT_ENCODER, StanceConfig
from .encoders import auto_class, detach_head, load_encoder, longest_input, nli_label, pool
from .errors import StanceError
from .inputs import Inputs
from .labels import STANCE_IDS, STANCES, target_key
from .linear import use_onednn
from .pipeline_stance import StancePipeline  # noqa: F401  Every save copies the modules that this one imports.

_NEVER = -1e4  # The logit of a stance that the model was not trained on; half precision holds it.


@dataclass
class StanceOutput(ModelOutput):
    """
    Attributes:
        loss: Cross-entropy, when labels are given.
        logits: [batch, 3] for favor, against and none.
        features: [batch, passes, size] from the encoder.
        parts: [batch, parts, 3], named by `model.part_names`. They add up to the logits of the trained stances.
        details: What else an explanation needs, by name.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    features: Tensor | None = None
    parts: Tensor | None = None
    details: dict[str, Tensor] | None = None


class StanceModel(WholeCheckpoint):
    """Subclasses add `score_parts`, which turns the encoder's features into scores."""

    config_class: Any = StanceConfig
    _supports_sdpa = True
    _supports_flash_attn = True
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = False

    def __init__(self, config: Any, encoder: Any = None) -> None:
        super().__init__(config)
        self.encoder = encoder or auto_class(config.pooling).from_config(config.encoder_config)
        self.nli_head: Any = detach_head(self.encoder) if config.pooling.startswith("nli") else None
        use_onednn(self.encoder)
        size = self.nli_head.in_features if self.nli_head else 0
        size += 0 if config.pooling == "nli" else config.encoder_config.hidden_size
        self.feature_size = size * len(config.hypotheses)
        self.index_targets()

    @classmethod
    def from_encoder(cls, encoder: str | Path = DEFAULT_ENCODER, pooling: str | None = None, **settings: Any) -> Self:
        """A new, untrained model on a pretrained encoder. `settings` go to its config."""
        return cls.wrap(*load_encoder(encoder, pooling), **settings)

    @classmethod
    def wrap(cls, encoder: Any, tokenizer: Any, pooling: str, **settings: Any) -> Self:
        """The same for an encoder that is already loaded, which this model takes over."""
        name = encoder.config.name_or_path
        length = settings.pop("max_text_length", StanceConfig.max_text_length)
        config = cls.config_class(
            encoder_config=encoder.config,
            base_encoder=name if name and not Path(name).exists() else None,
            pooling=pooling,
            max_text_length=min(length, longest_input(encoder.config, tokenizer)),
            **settings,
        )
        model = cls(config, encoder)
        model.tokenizer = tokenizer
        return model.to(encoder.device, encoder.dtype).eval()

    @property
    def fitted_targets(self) -> Sequence[str]:
        """The targets that have weights of their own; `target_ids` counts them in this order."""
        return self.config.targets

    def index_targets(self) -> None:
        self.target_ids = {target_key(target): index for index, target in enumerate(self.fitted_targets)}

    @property
    def part_names(self) -> tuple[str, ...]:
        raise NotImplementedError

    def score_parts(self, features: Tensor, target_ids: Tensor, **extras: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """`StanceOutput.parts` and `.details` for features [batch, passes, size]."""
        raise NotImplementedError

    def evidence(self, details: dict[str, Tensor], target: str) -> dict[str, Any]:
        """One row's `details` as the plain entries of an explanation."""
        return {}

    def is_unseen(self, target: str) -> bool:
        return target_key(target) not in self.target_ids

    def prepare(self, texts: Sequence[str], targets: Sequence[str]) -> Inputs:
        if self.tokenizer is None:
            raise StanceError("This model has no tokenizer. Set model.tokenizer, or start it with from_encoder.")
        inputs = Inputs(self.config, self.tokenizer, texts, targets)
        ids = {target: self.target_ids.get(target_key(target), -1) for target in set(targets)}
        inputs.extras["target_ids"] = torch.tensor([ids[target] for target in targets])
        return inputs

    def collate(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """`forward`'s arguments for rows with `text`, `target` and, optionally, `label`: a data collator."""
        batch = self.prepare([row["text"] for row in rows], [row["target"] for row in rows]).batch(range(len(rows)))
        if "label" in rows[0]:
            batch["labels"] = torch.tensor([STANCE_IDS.get(row["label"], row["label"]) for row in rows])
        return batch

    def encode(self, input_ids: Tensor, attention_mask: Tensor | None = None, **others: Any) -> Tensor:
        """Features [batch, passes, size]. A model with one pass also takes tokens of shape [batch, length]."""
        mask = torch.ones_like(input_ids) if attention_mask is None else attention_mask
        tokens = {"input_ids": input_ids, "attention_mask": mask}
        if others.get("token_type_ids") is not None:
            tokens["token_type_ids"] = others["token_type_ids"]
        if input_ids.dim() == 2:
            if len(self.config.hypotheses) > 1 or self.config.pooling == "target_attention":
                raise StanceError("This model encodes two sequences a row. Make its inputs with model.collate.")
            tokens = {name: values[:, None] for name, values in tokens.items()}
        return pool(self.encoder, self.config.pooling, tokens)

    def score(self, features: Tensor, target_ids: Tensor | None = None, **extras: Tensor) -> StanceOutput:
        if target_ids is None:
            target_ids = torch.full(features.shape[:1], -1, device=features.device)
        with torch.autocast(features.device.type, enabled=False):  # Only the encoder is worth half precision.
            parts, details = self.score_parts(features.to(self.dtype), target_ids, **extras)
        return StanceOutput(logits=self.restrict(parts.sum(1)), features=features, parts=parts, details=details)

    def centred(self, scores: Tensor) -> Tensor:
        """Less their mean over the trained stances, which changes no probability and makes parts comparable."""
        return scores - scores[..., [STANCE_IDS[stance] for stance in self.config.stances]].mean(-1, keepdim=True)

    def restrict(self, logits: Tensor) -> Tensor:
        """A model trained on two stances never predicts the third."""
        absent = torch.tensor([stance not in self.config.stances for stance in STANCES], device=logits.device)
        return logits.masked_fill(absent, _NEVER)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        target_ids: Tensor | None = None,
        topic_shares: Tensor | None = None,
        labels: Tensor | None = None,
        return_dict: bool | None = None,
    ) -> Any:
        """Takes what `collate` gives. Without `target_ids`, every target counts as unseen."""
        features = self.encode(input_ids, attention_mask, token_type_ids=token_type_ids)
        output = self.score(features, target_ids, **({} if topic_shares is None else {"topic_shares": topic_shares}))
        if labels is not None:
            output = StanceOutput(loss=nn.functional.cross_entropy(output["logits"], labels), **output)
        return output.to_tuple() if return_dict is False else output

    def entailment_odds(self, features: Tensor) -> Tensor:
        """The NLI head's log-odds that the text entails each hypothesis, [batch, passes]."""
        logits = self.nli_head(features[..., : self.nli_head.in_features].to(self.dtype)).float()
        entailment = nli_label(self.config.encoder_config, "entail")
        others = [index for index in range(logits.shape[-1]) if index != entailment]
        return logits[..., entailment] - logits[..., others].logsumexp(-1)

    def zero_shot_score(self, features: Tensor) -> Tensor:
        """[batch, 3]: the likelier hypothesis wins, unless both fall below `none_threshold`."""
        threshold = math.log(self.config.none_threshold / (1 - self.config.none_threshold))
        return nn.functional.pad(self.entailment_odds(features) - threshold, (0, 1))

    def get_input_embeddings(self) -> nn.Module:
        return self.encoder.get_input_embeddings()

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.encoder.set_input_embeddings(value)
