"""From a start to an adapted model: the encoder learns from the source, then the views play the paper's game."""

from collections.abc import Sequence

import torch

from ...data.examples import Example
from ...metrics.scores import headline
from ...models.modeling_dan import DANForDomainAdaptation
from ...models.modeling_stance import StanceModel
from ..arguments import Settings
from ..data import TrainingData, labels_of, prepare
from ..fine_tuning import fine_tune
from ..start import Start
from ..trainer import Trainer
from .arguments import METHODS, DANArguments
from .domains import Domain
from .objective import DANObjective
from .subjectivity import silver_labels

# Chosen on pairs of targets from UKP and MT-CSD.
SOURCE_EPOCHS = 2
SOURCE_KEPT = 0.5  # All of it would undo some of what a general model knows of other targets.
VIEWS_SHARE = 1 / 3
BALANCE = 2 / 3


def learn_source(start: Start, source: TrainingData, trainer: Trainer) -> tuple[StanceModel, Settings]:
    """The start, fine-tuned. It has seen nothing of the destination."""
    arguments = trainer.arguments
    torch.manual_seed(arguments.seed)
    settings = {"untrained": source.untrained, "max_text_length": arguments.max_length}
    model = start.model_for(source.labels, arguments.hypotheses, **settings).to(trainer.device)

    def validate() -> float:
        return headline(source.score(trainer.logits(model, prepare(model, source.validation), "validating")))

    rows, labels = prepare(model, source.training), labels_of(source.training, trainer.device)
    epochs = SOURCE_EPOCHS if start.knows_stance else None
    return model, fine_tune(start, model, rows, labels, trainer, validate, epochs, SOURCE_KEPT)[1]


def with_views(learnt: StanceModel, arguments: DANArguments, **settings: object) -> DANForDomainAdaptation:
    """A model on the same encoder, with its semantic score and new views. The paper's methods use the views alone."""
    torch.manual_seed(arguments.seed)
    settings |= {name: getattr(learnt.config, name) for name in ("classes", "ordinal", "untrained")}
    views = METHODS[arguments.method][1]
    model = DANForDomainAdaptation.on_encoder_of(learnt, scorers=["semantic", "token_views"], views=views, **settings)
    Start(learnt).hand_over(model)
    torch.nn.init.zeros_(model.encoder.view_attention.queries)
    share = VIEWS_SHARE if arguments.method == "default" else 1.0
    model.score_weights[:] = torch.tensor([1 - share, share])
    return model


def train_views(
    model: StanceModel,
    source: Domain,
    destination: Domain,
    sentences: Domain,
    arguments: DANArguments,
    trainer: Trainer,
) -> None:
    """The destination's labels are not read."""
    silver = silver_labels(sentences.examples, sentences.means(), source.means())
    trainer.fit(DANObjective(model, source, silver, destination, arguments))
    if arguments.balance:
        balance(model, source.examples)


@torch.no_grad()
def balance(model: StanceModel, source: Sequence[Example]) -> None:
    """Take back part of what was learnt of the source's class shares, which say little of the destination's."""
    counts = labels_of(source, model.device).bincount(minlength=model.config.num_labels) + 1
    shift = BALANCE * (counts.log() - counts.log().mean())
    model.scorers["semantic"].classifier.bias -= shift
    model.scorers["token_views"].stance.bias -= shift
