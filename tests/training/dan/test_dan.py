import functools
import math

import numpy as np
import pytest
import torch
from helpers import assert_same_weights, make_posts, write_csv
from torch import tensor
from transformers import pipeline

import cosd_hf
from cosd_hf import StanceError
from cosd_hf.data.examples import Example
from cosd_hf.metrics.domain_distance import proxy_a_distance
from cosd_hf.training.dan import objective, run
from cosd_hf.training.dan.alignment import Coral, Dann, Wdgrl
from cosd_hf.training.dan.arguments import METHODS, DANArguments
from cosd_hf.training.dan.domains import Domain
from cosd_hf.training.dan.findings import distances
from cosd_hf.training.dan.objective import DANObjective
from cosd_hf.training.dan.subjectivity import read_corpus, silver_labels
from cosd_hf.training.trainer import Trainer

SOURCE, NEW = make_posts(240), make_posts(120, ["zoos"], seed=4)
UNLABELLED = [{"text": row["text"]} for row in NEW]


def linear(alignment, slope):
    alignment.examiner = torch.nn.Linear(len(slope), 1, bias=False)
    alignment.examiner.weight.data = tensor([slope])
    return alignment


def domain(states, labels):
    """`states` are [rows, tokens, 32]; the pooled features say nothing."""
    examples = [Example("x", "t", int(label)) for label in labels]
    lengths = np.full(len(states), states.shape[1])
    return Domain(examples, torch.zeros(len(states), 1, 32), states.flatten(0, 1), lengths)


def game_of(encoder, source, destination, silver=None, **settings):
    torch.manual_seed(0)
    arguments = DANArguments(**settings)
    model = cosd_hf.DANForDomainAdaptation.from_encoder(encoder, views=METHODS[arguments.method][1])
    silver = silver or dict.fromkeys(("subjective", "objective"), torch.ones(len(source)))
    return DANObjective(model, source, silver, destination, arguments)


def played(game):
    Trainer(DANArguments(), progress=False).fit(game)
    return game.model


def test_the_gate_by_hand(encoder):
    head = cosd_hf.DANForDomainAdaptation.from_encoder(encoder, view_size=1).scorers["token_views"]
    head.gate.weight.data, head.gate.bias.data = tensor([[0.5, 0.5]]), tensor([math.log(3) - 1])
    fused, gate = head.fuse({"subjective": tensor([[4.0]]), "objective": tensor([[-2.0]])})
    assert (gate.item(), fused.item()) == pytest.approx((0.75, 2.5))


def test_the_confusion_losses_by_hand():
    source, destination = tensor([[1.0, 0.0], [-1.0, 0.0]]), tensor([[1.0, 1.0], [1.0, -1.0]])
    assert Coral(2)(source, destination).item() == pytest.approx((4 + 4) / 16)  # Covariances diag(2, 0), diag(0, 2).
    likelihood = (math.log(3 / 4) + math.log(1 / 4)) / 2 + math.log(1 / 4)
    assert linear(Dann(2), [math.log(3), 0.0])(source, destination).item() == pytest.approx(likelihood)
    critic = linear(Wdgrl(2), [3.0, 4.0])
    assert critic(source, destination).item() == pytest.approx(-3)
    assert critic.examiner_loss(source, destination, tensor([0.2, 0.7])).item() == pytest.approx(10 * (5 - 1) ** 2 + 3)


def test_the_min_step_weighs_its_losses_and_the_max_step_leaves_the_views(encoder):
    source, destination = (domain(torch.randn(4, 3, 32), [0, 1, 2, 0]) for _ in range(2))
    silver = {"subjective": torch.ones(4), "objective": torch.zeros(4)}
    game = game_of(encoder, source, destination, silver, method="d-dann", alpha=2, beta=3, gamma=5)
    (batch,) = game.batches(np.random.default_rng(0))
    game(batch, batch, "max").backward()
    assert {name.split(".")[0] for name, each in game.named_parameters() if each.grad is not None} == {"alignments"}
    for each in game.parameters():
        each.data.zero_()
    game.classifiers["subjective"].bias.data.fill_(math.log(3))
    game.classifiers["objective"].bias.data.fill_(math.log(3))
    expected = math.log(3) - 2 * math.log(3 / 4) - 3 * math.log(1 / 4) + 5 * 2 * (2 * math.log(1 / 2))
    assert game(batch, batch, "min").item() == pytest.approx(expected)


def test_proxy_a_distance_spans_0_to_2():
    one, other = np.random.default_rng(0).normal(size=(2, 600, 4))
    assert proxy_a_distance(one, other) < 0.2
    assert proxy_a_distance(one, other + 9) == 2


@pytest.mark.parametrize("method", ["default", "so", "d-coral", "d-dann-obj"])
def test_a_method_learns_from_two_source_targets(tmp_path, general_start, method, monkeypatch):
    monkeypatch.setattr(objective, "RATE", 5e-3)
    model = cosd_hf.adapt(SOURCE, UNLABELLED, tmp_path / "m", target="wind power", method=method, start=general_start)
    assert cosd_hf.evaluate(NEW, model=tmp_path / "m", target="wind power")["micro_f_avg"] > 0.6
    views = pipeline("stance-detection", model=model)("love", target="zoos", explain=True)["explanation"]["views"]
    assert tuple(views) == METHODS[method][1]
    assert sum(views.values()) == pytest.approx(1)


def test_the_two_views_learn_to_read_different_tokens(encoder, monkeypatch):
    monkeypatch.setattr(objective, "STEPS", 200)
    monkeypatch.setattr(objective, "RATE", 0.01)
    torch.manual_seed(0)
    kinds, states = torch.randint(2, (2, 256)).float(), torch.randn(256, 6, 32)
    states[:, :, :2] = 3 * torch.eye(6)[:, :2]  # Marks the first token and the second, which each tell one kind.
    states[:, :2, 2] = 4 * kinds.T - 2
    source = domain(states, [0, 1] * 128)
    silver = {"subjective": kinds[0], "objective": kinds[1]}
    model = played(game_of(encoder, source, source, silver, method="d-so", alpha=1, beta=1))
    weights = (model.encoder.view_attention.queries.cpu() @ states.mT).softmax(2).mean(0)
    assert weights.argmax(1).tolist() == [0, 1]


def test_a_post_can_have_both_kinds_of_content_or_neither():
    corpus = read_corpus(None, "t", 0)
    cues = tensor([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0]])
    silver = silver_labels(corpus, cues[[each.label for each in corpus]], cues)
    assert torch.stack([silver["subjective"], silver["objective"]], 1).round().tolist() == cues.tolist()


def test_source_only_never_sees_the_destination(general_start):
    other = make_posts(50, ["zoos"], stances=["none"], seed=9)
    assert_same_weights(*(cosd_hf.adapt(SOURCE, each, start=general_start, method="d-so") for each in (NEW, other)))


def test_the_two_steps_pull_the_domain_classifier_in_opposite_ways(encoder):
    torch.manual_seed(0)
    source, destination = (
        domain(torch.randn(32, 1, 32) + shift, torch.arange(32) % 3) for shift in (0, torch.randn(32))
    )
    game = game_of(encoder, source, destination, method="d-dann", gamma=100)
    (batch,) = game.batches(np.random.default_rng(0))
    errors = [game(batch, batch, "max").item()]
    for phase in game.phases():
        optimizer = torch.optim.AdamW(phase.groups)
        optimizer.zero_grad()
        game(batch, batch, phase.name).backward()
        optimizer.step()
        errors.append(game(batch, batch, "max").item())
    assert errors[0] > errors[1] < errors[2]


def test_the_unlabelled_files_labels_are_never_read(tmp_path, nli_encoder):
    files = [
        write_csv(tmp_path / "bare.csv", UNLABELLED),
        write_csv(tmp_path / "labelled.csv", [{**row, "stance": "not a label", "split": "?"} for row in NEW]),
    ]
    bare, labelled = (cosd_hf.adapt(SOURCE, each, target="zoos", encoder=nli_encoder) for each in files)
    assert_same_weights(bare, labelled)
    assert_same_weights(bare, cosd_hf.adapt(SOURCE, files[0], target="zoos", encoder=nli_encoder, coded=NEW))


def test_the_command_says_what_is_known(cosd, tmp_path, nli_encoder, coded_file):
    new = write_csv(tmp_path / "new.csv", NEW)
    command = ["adapt", coded_file, "--unlabeled", new, "--encoder", nli_encoder, "--output", tmp_path / "m"]
    out = cosd(*command)
    assert all(words in out for words in ("A-distance", "% favor", "unverified"))
    (tmp_path / "s.txt").write_text("love it\nhate it\nawful\ngreat\nugly\n")
    (tmp_path / "o.txt").write_text("lunch\nmeeting\nagenda\nreport\ntuesday\n")
    out = cosd(*command, "--overwrite", "--coded", new, "--subjectivity", tmp_path / "s.txt", tmp_path / "o.txt")
    assert "before: the start" in out
    assert "unverified" not in out


def test_a_collapsed_model_is_not_handed_back(tmp_path, nli_encoder, monkeypatch):
    def collapse(model, *_):
        model.scorers["semantic"].classifier.bias.data[1] = 1000

    monkeypatch.setattr(run, "train_views", collapse)
    with pytest.raises(StanceError, match="100% of the unlabelled posts 'against'"):
        cosd_hf.adapt(SOURCE, NEW, tmp_path / "m", encoder=nli_encoder)
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    ("source", "unlabelled", "message"),
    [
        (SOURCE, [], "has no rows"),
        (SOURCE, NEW[:5] * 10, "has 5 different posts. Give at least 20"),
        (SOURCE, UNLABELLED, "give all rows one with --target"),
        ([{"text": "a", "label": "pro"}], NEW, "one with --source-target"),
        (make_posts(50, stances=["favor"]), NEW, "two stances or more"),
    ],
)
def test_too_little_data_is_refused_before_the_encoder_is_loaded(source, unlabelled, message):
    with pytest.raises(StanceError, match=message):
        cosd_hf.adapt(source, unlabelled, encoder="/no/such/encoder")


def test_the_source_serves_neither_as_destination_nor_as_its_sample():
    with pytest.raises(StanceError, match="--unlabeled has only the source's"):
        cosd_hf.adapt(SOURCE, SOURCE, encoder="/no/such/encoder")
    with pytest.raises(StanceError, match="--coded has only the source's"):
        cosd_hf.adapt(SOURCE, UNLABELLED, target="zoos", coded=SOURCE[:30], encoder="/no/such/encoder")


def test_adapting_takes_one_pass_and_its_model_can_be_a_start(general_start, tmp_path):
    model = cosd_hf.adapt(SOURCE, NEW, tmp_path / "m", start=general_start)
    assert len(model.config.hypotheses) == 1
    assert cosd_hf.evaluate(NEW, model=model)["micro_f_avg"] > 0.8
    cosd_hf.train(SOURCE, tmp_path / "on", start=tmp_path / "m", epochs=1)
    assert cosd_hf.evaluate(NEW, model=tmp_path / "on")["micro_f_avg"] > 0.8


@functools.cache
def under_a_shift(encoder, method):
    """Both domains show the class in one feature. Four more show it in the source, and mislead in the destination."""
    torch.manual_seed(0)
    labels, states = torch.arange(400) % 2, 0.5 * torch.randn(2, 400, 1, 32)
    states[0, :, 0, :5] += 2 * labels[:, None] - 1
    states[1, :, 0, 0] += 2 * labels - 1
    states[1, :, 0, 1:5] = 0.7
    source, destination = (domain(each, labels) for each in states)
    model = played(game_of(encoder, source, destination, method=method, gamma=1000 if "coral" in method else None))
    accuracy = (destination.output(model).logits.argmax(1) == labels).float().mean().item()
    return accuracy, distances(model, source, destination)[1]


@pytest.mark.parametrize("method", ["coral", "wdgrl"])
def test_alignment_beats_source_only_under_a_shift(encoder, method, monkeypatch):
    monkeypatch.setattr(objective, "STEPS", 200)
    monkeypatch.setattr(objective, "RATE", 3e-3)
    (accuracy, distance), (plain_accuracy, plain_distance) = (under_a_shift(encoder, each) for each in (method, "so"))
    assert accuracy > plain_accuracy + 0.04
    assert distance < plain_distance - 0.2 or method == "coral"  # It matches covariances, not means.


class OnMps(torch.Tensor):
    """Stands for a tensor on Apple's GPU, which has no float64."""

    def double(self):
        raise TypeError("MPS has no float64")

    def cpu(self):
        return self.as_subclass(torch.Tensor)


def test_features_leave_the_device_before_they_become_float64():
    features, rows = torch.randn(20, 32).as_subclass(OnMps), [Example("a", "t", i % 4) for i in range(20)]
    assert len(silver_labels(rows, features, features)["objective"]) == 20
