"""The ways to train CoSD. docs/method.md gives the reasons."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from ...metrics.scores import headline
from ...models.encoders import token_states, tokens_in
from ...models.errors import StanceError
from ...models.inputs import Query, TokenizedRows
from ...models.modeling_cosd import CoSDForStanceDetection
from ...models.scorers import Encoded
from ...models.stock_inputs import can_read
from ...processes import on_main_process
from ..arguments import RunArguments, Settings
from ..calibration import fit_scale
from ..data import TrainingData, labels_of, prepare
from ..fine_tuning import fine_tune
from ..frozen import RowEncoder
from ..privacy import target_settings
from ..start import Start
from ..trainer import Trainer
from .hybrid import train_graph, weigh_scores
from .lda import FittedTopics, fit_topics
from .paper import PaperObjective, Repairs

START, TRAINED = "the start", "trained"


@dataclass(frozen=True, kw_only=True)
class CoSDArguments(RunArguments):
    """
    Attributes:
        recipe: A key of `RECIPES`.
        num_topics: H, the topics for each target and class.
        num_hops: The hops of CPA.
    """

    recipe: str = "default"
    num_topics: int = 5
    num_hops: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_choice("recipe", RECIPES)
        self.require_at_least(num_topics=1, num_hops=0)
        if self.start is not None and RECIPES[self.recipe].encoder:
            raise StanceError(f"--recipe {self.recipe} begins with a bare encoder. Drop --recipe or --from.")


class Recipe:
    """
    Attributes:
        logits: What each system gave for the validation rows, by name.
        saved: The one of them that `train` returned.
    """

    encoder: ClassVar[str | None] = None  # Without one, training starts from a general model.
    pooling: ClassVar[str | None] = None
    hypotheses: ClassVar[tuple[str, ...] | None] = None
    validation_share: ClassVar[float | None] = None
    settings: Settings

    def __init__(self, data: TrainingData, arguments: CoSDArguments, trainer: Trainer) -> None:
        self.data, self.arguments, self.trainer = data, arguments, trainer
        self.labels, self.held_labels = (labels_of(rows, trainer.device) for rows in (data.training, data.validation))
        self.logits: dict[str, Tensor] = {}
        self.saved = TRAINED
        self.start = self.load_start()
        trainer.note("Fitting topics.")
        readable = cache(partial(can_read, self.start.model.tokenizer))  # So that stock calls find the same words.
        self.fitted: FittedTopics = on_main_process(
            lambda: fit_topics(data.training, len(data.labels), arguments.num_topics, arguments.seed, readable)
        )

    def train(self) -> CoSDForStanceDetection:
        raise NotImplementedError

    def load_start(self) -> Start:
        start = Start.load(self.arguments.start, self.arguments.encoder or self.encoder, self.pooling)
        start.model.to(self.trainer.device)
        return start

    def new_model(self, **settings: Any) -> CoSDForStanceDetection:
        torch.manual_seed(self.arguments.seed)
        model = self.start.model_for(
            self.data.labels,
            self.arguments.hypotheses or self.hypotheses,
            untrained=self.data.untrained,
            max_text_length=self.arguments.max_length,
            num_topics=self.arguments.num_topics,
            num_hops=self.arguments.num_hops,
            **target_settings(self.data.training, self.fitted.targets),
            **settings,
        )
        if self.fitted.topics is not None:
            model.add_scorer("topic").topics = self.fitted.topics
        return model

    def held_out(self, model: CoSDForStanceDetection, exact: bool = True) -> Encoded:
        return self.trainer.encode(model, prepare(model, self.data.validation), "validating", exact)

    def validate(self, model: CoSDForStanceDetection) -> float:
        return headline(self.data.score(logits_of(model, self.held_out(model, exact=False))))


class PaperRecipe(Recipe):
    encoder = "google-bert/bert-base-uncased"
    pooling = "target_attention"
    validation_share = 1 / 6
    repairs = Repairs()

    def train(self) -> CoSDForStanceDetection:
        model = self.new_model(joint_topics=self.repairs.held_out_shares, normalised_hops=self.repairs.normalised_hops)
        model.score_weights[1] = 1  # Eq. 19
        self.settings = self.arguments.settings(epochs=3, batch_size=32, learning_rate=1e-4)
        rows, words = prepare(model, self.data.training), model.prepare([Query(n, n) for n in self.data.labels])
        model.scorers["semantic"].classifier.weight.data.copy_(self._first_tokens(model, words, "labels"))  # Eq. 4
        if self.repairs.held_out_shares and self.fitted.targets:
            rows.extras["topic_shares"] = self.fitted.held_out_shares
        text_nodes = self._first_tokens(model, rows, "text nodes")
        self.trainer.fit(
            PaperObjective(
                model,
                rows,
                text_nodes,
                self.labels,
                self.settings,
                self.arguments.dropout,
                lambda: self.validate(model),
                self.repairs,
            )
        )
        self.logits[TRAINED] = logits_of(model, self.held_out(model))
        return model

    def _first_tokens(self, model: CoSDForStanceDetection, inputs: TokenizedRows, label: str) -> Tensor:
        def first_token(rows: np.ndarray) -> Tensor:
            return token_states(model.encoder, tokens_in(inputs.batch(rows, model.device)), 0)[0][:, 0]

        return self.trainer.map_rows(inputs, first_token, label, exact=False)


class DefaultRecipe(Recipe):
    def train(self) -> CoSDForStanceDetection:
        if self.start.predicts(self.data.labels):
            start = self._as_it_is(self.start)
            self.logits[START] = logits_of(start, self.held_out(start))
        model = self.new_model()
        rows, validate = prepare(model, self.data.training), partial(self.validate, model)
        encode, self.settings = fine_tune(self.start, model, rows, self.labels, self.trainer, validate)
        held = self.held_out(model)
        self.logits["semantic score alone"] = logits_of(model, held)
        if self.fitted.targets:
            self._train_graph(model, encode)
        weigh_scores(model, held, self.held_labels)
        self.logits[TRAINED] = logits_of(model, held)
        if START not in self.logits or not self._start_is_better():
            return model
        self.saved, start = START, self._as_it_is(self.load_start())
        start.score_weights *= fit_scale(self.logits[START], self.held_labels, start.config.trained_ids)
        return start

    def _start_is_better(self) -> bool:
        """By more than one standard error. A few validation rows would otherwise often throw a gain away."""
        start, trained = (self.logits[name].argmax(1) == self.held_labels for name in (START, TRAINED))
        scores = [headline(self.data.score(self.logits[name])) for name in (START, TRAINED)]
        return scores[0] > scores[1] and int(start.sum() - trained.sum()) >= int((start != trained).sum()) ** 0.5

    def _as_it_is(self, start: Start) -> CoSDForStanceDetection:
        """The start, answering with this run's classes."""
        config, labels = start.model.config, self.data.labels
        config.set_order(labels.names)
        config.update({"ordinal": labels.ordinal, "untrained": self.data.untrained})
        config.update({"max_text_length": min(self.arguments.max_length, config.max_text_length)})
        config.only_target = target_settings(self.data.training, None)["only_target"]
        return start.model

    def _train_graph(self, model: CoSDForStanceDetection, encode: RowEncoder) -> None:
        rows = (encode.inputs.extras["target_ids"] >= 0).nonzero()[:, 0]
        features = self.trainer.map_rows(encode.inputs, encode, "text nodes", exact=False, among=rows.numpy())
        examples = [self.data.training[row] for row in rows.tolist()]
        train_graph(model, examples, features, self.fitted.held_out_shares[rows], self.trainer)


class AccurateRecipe(DefaultRecipe):
    encoder = "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"
    hypotheses = ("I support {target}.", "I oppose {target}.")


RECIPES: dict[str, type[Recipe]] = {"default": DefaultRecipe, "accurate": AccurateRecipe, "paper": PaperRecipe}


@torch.no_grad()
def logits_of(model: CoSDForStanceDetection, encoded: Encoded) -> Tensor:
    return model.score(encoded).logits
