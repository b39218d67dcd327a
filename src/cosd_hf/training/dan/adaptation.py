"""From a start to an adapted model: the encoder learns from the source, then the views play the paper's game."""

from collections.abc import Sequence

import torch
from sklearn.linear_model import Ridge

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

# Not yet tuned. Choose them on other corpora than SemEval, with scripts/figures/dan_pairs.py.
SOURCE_EPOCHS = 1
VIEWS_SHARE = 0.5
BALANCE = 0.5
SELF_TRAINING = 2.0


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
    return model, fine_tune(start, model, rows, labels, trainer, validate, epochs)[1]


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
    if arguments.self_training:
        self_train(model, destination)


@torch.no_grad()
def balance(model: StanceModel, source: Sequence[Example]) -> None:
    """Take back part of what was learnt of the source's class shares, which say little of the destination's."""
    counts = labels_of(source, model.device).bincount(minlength=model.config.num_labels) + 1
    shift = BALANCE * (counts.log() - counts.log().mean())
    model.scorers["semantic"].classifier.bias -= shift
    model.scorers["token_views"].stance.bias -= shift


@torch.no_grad()
def self_train(model: StanceModel, destination: Domain) -> None:
    """Add a strongly smoothed fit to the model's own labels, so that a post leans towards those that resemble it."""
    output, scorer = destination.output(model), model.add_scorer("self_training")
    features = output.features.flatten(1)
    scorer.centres[:], scorer.scale[:] = features.mean(0), features.std(0).clamp(min=1e-3)
    standardised = ((features - scorer.centres[0]) / scorer.scale).cpu().double().numpy()
    own_labels = torch.eye(model.config.num_labels)[output.logits.argmax(1).cpu()]
    ridge = Ridge(1.5 * standardised.shape[1]).fit(standardised, own_labels.numpy())
    scorer.linear.weight.copy_(torch.from_numpy(ridge.coef_).float())
    scorer.linear.bias.copy_(torch.from_numpy(ridge.intercept_).float())
    model.score_weights[:, -1] = SELF_TRAINING
