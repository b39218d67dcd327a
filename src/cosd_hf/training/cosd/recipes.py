"""The ways to train CoSD. docs/method.md gives the reasons."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ...models.configuration_stance import ZERO_SHOT_HYPOTHESES
from ...models.encoders import load_encoder, token_states
from ...models.inputs import Inputs
from ...models.labels import STANCES
from ...models.modeling_cosd import CoSDForStanceDetection
from ...models.modeling_stance import ZERO_SHOT_WEIGHT
from ...processes import on_main_process
from ..arguments import RunArguments
from ..calibration import fit_scale
from ..coded import CodedData, labels_of, prepare, score_features
from ..fine_tuning import (
    FineTuning,
    averaged_with_start,
    epochs_for,
    hypotheses_for_training,
    start_label_nodes_from_nli,
)
from ..trainer import Trainer
from .hybrid import train_graph, weigh_scores
from .lda import FittedTopics, fit_topics
from .objectives import PaperObjective

ENCODERS = {
    "default": None,
    "accurate": "MoritzLaurer/deberta-v3-large-zeroshot-v2.0",
    "paper": "google-bert/bert-base-uncased",
}
# With fewer training rows, one hypothesis can end below the zero-shot start, which takes two passes as well.
ROWS_FOR_ONE_HYPOTHESIS = 400
# With fewer, even two do. So training begins as the zero-shot model, and ends halfway back to it.
ROWS_TO_LEAVE_THE_START = 64


@dataclass(frozen=True, kw_only=True)
class CoSDArguments(RunArguments):
    """
    Attributes:
        recipe: `default`; `accurate` for a large encoder and two hypotheses; or `paper` for the method as printed.
        num_topics: H, the topics for each target and stance.
        num_hops: The hops of CPA.
    """

    recipe: str = "default"
    num_topics: int = 5
    num_hops: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_choice("recipe", ENCODERS)
        self.require_at_least(num_topics=1, num_hops=0)

    @property
    def encoder_name(self) -> str:
        return str(self.encoder or ENCODERS[self.recipe] or super().encoder_name)


class Recipe:
    """Builds the model with its topics. After `train`, `arguments` holds the settings that were used."""

    pooling: str | None = None

    def __init__(self, data: CodedData, arguments: CoSDArguments, trainer: Trainer) -> None:
        self.data, self.arguments, self.trainer = data, arguments, trainer
        encoder, tokenizer, pooling = load_encoder(arguments.encoder_name, self.pooling)
        trainer.note("Fitting topics.")
        self.fitted: FittedTopics = on_main_process(
            lambda: fit_topics(data.training, arguments.num_topics, arguments.seed)
        )
        torch.manual_seed(arguments.seed)
        self.shared: dict[str, Any] = {
            "stances": data.stances,
            "targets": data.targets,
            "max_text_length": arguments.max_length,
        }
        both = arguments.recipe == "accurate" or len(data.training) < ROWS_FOR_ONE_HYPOTHESIS
        self.near_start = pooling == "nli" and not arguments.hypotheses and len(data.training) < ROWS_TO_LEAVE_THE_START
        self.model = CoSDForStanceDetection.wrap(
            encoder,
            tokenizer,
            pooling,
            recipe=arguments.recipe,
            hypotheses=ZERO_SHOT_HYPOTHESES if self.near_start else hypotheses_for_training(arguments, pooling, both),
            topic_targets=self.fitted.targets,
            num_topics=arguments.num_topics,
            num_hops=arguments.num_hops,
            **self.shared,
        ).to(trainer.device)
        self.model.topics = self.fitted.topics
        self.training, self.validation = prepare(self.model, data.training), prepare(self.model, data.validation)
        self.labels = labels_of(data.training, trainer.device)

    def train(self) -> tuple[CoSDForStanceDetection, dict[str, dict[str, Any]]]:
        """The model to save, and the validation scores of each system by name."""
        raise NotImplementedError

    def fill_in(self, **defaults: Any) -> None:
        unset = {name: value for name, value in defaults.items() if getattr(self.arguments, name) is None}
        self.arguments = replace(self.arguments, **unset)

    def validation_features(self, exact: bool = True) -> Tensor:
        return self.trainer.map_rows(self.validation, self.model.encode, "validating", exact)

    def score(self, features: Tensor) -> dict[str, Any]:
        return self.data.score(score_features(self.model, features, self.validation).logits)

    def validate(self) -> float:
        return self.score(self.validation_features(exact=False))["micro_f_avg"]


class PaperRecipe(Recipe):
    pooling = "target_attention"

    def train(self) -> tuple[CoSDForStanceDetection, dict[str, dict[str, Any]]]:
        self.fill_in(epochs=4, batch_size=32, learning_rate=1e-4)
        words = Inputs(self.model.config, self.model.tokenizer, STANCES, STANCES)
        self.model.label_nodes.weight.data.copy_(self.trainer.map_rows(words, self._first_token, "labels"))  # Eq. 4
        text_nodes = self.trainer.map_rows(self.training, self._first_token, "text nodes", exact=False)
        self.trainer.fit(
            PaperObjective(self.model, self.training, text_nodes, self.labels, self.arguments, self.validate)
        )
        return self.model, {"trained": self.score(self.validation_features())}

    def _first_token(self, **batch: Tensor) -> Tensor:
        tokens = {name: values for name, values in batch.items() if name not in self.training.extras}
        return token_states(self.model.encoder, tokens, 0)[0][:, 0]


class DefaultRecipe(Recipe):
    """Also the `accurate` one, which differs only in its encoder and hypotheses."""

    def train(self) -> tuple[CoSDForStanceDetection, dict[str, dict[str, Any]]]:
        model, scores = self.model, {}
        self.fill_in(batch_size=16, learning_rate=4e-5 * 768 / max(model.config.encoder_config.hidden_size, 256))
        self.fill_in(epochs=epochs_for(len(self.labels), self.arguments.batch_size or 1))
        start_logits = None
        if model.nli_head is not None:
            start_logits = self._zero_shot_logits()
            scores["zero-shot start"] = self.data.score(start_logits)
            start_label_nodes_from_nli(model)
        self._fine_tune()
        features = self.validation_features()
        scores["semantic score alone"] = self.score(features)
        if self.fitted.targets:
            self._train_graph()
        weigh_scores(model, features, self.validation.extras, labels_of(self.data.validation, features.device))
        scores["trained"] = self.score(features)
        if start_logits is not None and scores["trained"]["micro_f_avg"] < scores["zero-shot start"]["micro_f_avg"]:
            return self._start_model(start_logits), scores
        return model, scores

    def _fine_tune(self) -> None:
        validate = (lambda: None) if self.near_start else self.validate  # So few rows cannot choose an epoch.
        tuning = FineTuning(self.model, self.training, self.labels, self.arguments, validate, frozen_share=1 / 3)
        with averaged_with_start(self.model) if self.near_start else nullcontext():
            self.trainer.fit(tuning)

    def _zero_shot_logits(self) -> Tensor:
        model = self.model
        config = type(model.config)(hypotheses=ZERO_SHOT_HYPOTHESES, max_text_length=model.config.max_text_length)
        held = self.data.validation
        inputs = Inputs(config, model.tokenizer, [each.text for each in held], [each.target for each in held])
        return model.restrict(
            self.trainer.map_rows(inputs, lambda **b: model.zero_shot_score(model.encode(**b)), "zero-shot")
        )

    def _start_model(self, logits: Tensor) -> CoSDForStanceDetection:
        start = CoSDForStanceDetection.from_encoder(
            self.arguments.encoder_name, recipe="zero-shot", hypotheses=ZERO_SHOT_HYPOTHESES, **self.shared
        )
        labels = labels_of(self.data.validation, logits.device)
        start.score_weights[0, 0] *= fit_scale(ZERO_SHOT_WEIGHT * logits, labels, self.data.stances)
        return start

    def _train_graph(self) -> None:
        model, rows = self.model, (self.training.extras["target_ids"] >= 0).nonzero()[:, 0]
        examples = [self.data.training[row] for row in rows.tolist()]
        features = self.trainer.map_rows(prepare(model, examples), model.encode, "text nodes", exact=False)
        train_graph(model, examples, features, self.fitted.held_out_shares[rows], self.trainer)
