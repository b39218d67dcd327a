import functools
import math

import numpy as np
import pytest
import torch
from helpers import assert_same_weights, make_posts, scores_of, write_csv
from torch import tensor
from torch.testing import assert_close
from transformers import pipeline

import cosd_hf
from cosd_hf import StanceError
from cosd_hf.data.examples import Example
from cosd_hf.metrics.domain_distance import proxy_a_distance
from cosd_hf.models.modeling_dan import ViewScorer
from cosd_hf.training.dan import adaptation
from cosd_hf.training.dan.alignment import Coral, Dann, Wdgrl
from cosd_hf.training.dan.arguments import METHODS, DANArguments
from cosd_hf.training.dan.objective import DANObjective
from cosd_hf.training.dan.subjectivity import silver_labels
from cosd_hf.training.trainer import Trainer

SOURCE, NEW = make_posts(240), make_posts(120, ["zoos"], seed=4)
UNLABELLED = [{"text": row["text"]} for row in NEW]


def linear(alignment, slope):
    alignment.examiner = torch.nn.Linear(len(slope), 1, bias=False)
    alignment.examiner.weight.data = tensor([slope])
    return alignment


def test_the_gate_by_hand():
    head = ViewScorer(cosd_hf.DANConfig(view_size=1), 1)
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
    model = cosd_hf.DANForDomainAdaptation.from_encoder(encoder)
    arguments = DANArguments(method="d-dann", alpha=2, beta=3, gamma=5)
    game = DANObjective(model, torch.randn(4, 32), tensor([0, 1, 2, 0]), torch.ones(4), torch.randn(4, 32), arguments)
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


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_from_two_source_targets(tmp_path, encoder, method):
    options = {"encoder": encoder, "learning_rate": 0.02, "epochs": 20, "precision": "float32"}
    model = cosd_hf.adapt(SOURCE, UNLABELLED, tmp_path / "m", target="wind power", method=method, **options)
    assert cosd_hf.evaluate(NEW, model=tmp_path / "m", target="wind power")["micro_f_avg"] > 0.6
    views = pipeline("stance-detection", model=model)("love", target="zoos", explain=True)["explanation"]["views"]
    assert tuple(views) == METHODS[method][1]
    assert sum(views.values()) == pytest.approx(1)
    assert ("self_training" in model.scorers) == (method == "default")


@pytest.mark.parametrize("method", ["coral", "wdgrl"])
def test_alignment_brings_the_domains_closer(encoder, method):
    def gap(gamma):
        options = {"encoder": encoder, "learning_rate": 0.01, "epochs": 1, "batch_size": 16, "precision": "float32"}
        model = cosd_hf.adapt(make_posts(900, ["wind power"]), NEW, method=method, gamma=gamma, **options).cpu()
        one, other = (model(**model.collate(rows)).details["fused"] for rows in (make_posts(120, ["wind power"]), NEW))
        return Coral(64)(one, other) if method == "coral" else (one.mean(0) - other.mean(0)).norm()

    assert gap(1000 if method == "coral" else 2) < 0.8 * gap(0)


def test_the_two_steps_pull_the_domain_classifier_in_opposite_ways(encoder):
    torch.manual_seed(0)
    model = cosd_hf.DANForDomainAdaptation.from_encoder(encoder)
    source, destination = torch.randn(32, 32), torch.randn(32, 32) + 1
    arguments = DANArguments(method="d-dann", gamma=100, dropout=0)
    game = DANObjective(model, source, torch.arange(32) % 3, torch.ones(32), destination, arguments)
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


def test_zero_shot_keeps_the_vote_where_the_source_shows_it_right(nli_encoder):
    class Known(adaptation.Domain):
        def raw_scores(self, model):
            return self.features

    settings = {"scorers": ["zero_shot", "views"], "hypotheses": ["a {target}", "b {target}"]}
    model = cosd_hf.DANForDomainAdaptation.from_encoder(nli_encoder, **settings)
    examples = [Example("a", "t", index % 2) for index in range(100)]
    right = torch.eye(3)[torch.arange(100) % 2]
    half = torch.cat([right[:50], right[50:].roll(1, 0)])
    trusts = [
        adaptation._anchor(model, *[Known(examples, torch.stack(scores, 1))] * 2)
        for scores in ((right, half), (half, half), (half, right))
    ]
    assert trusts == pytest.approx([0, 0.05, 0.75])
    assert_close(model.score_weights[0], tensor([0.25, 0]))  # An unseen target gets zero-shot alone.


def test_a_collapsed_model_is_not_handed_back(tmp_path, nli_encoder, monkeypatch):
    def collapse(model, *_):
        model.add_scorer("class_balance").offsets[:, 1] = 100
        model.score_weights[1, -1] = 1

    monkeypatch.setattr(adaptation, "_balance", collapse)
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


def test_adapting_begins_as_its_start_and_leaves_it_to_other_targets(general_start):
    model = cosd_hf.adapt(SOURCE, NEW, start=general_start)
    rows = make_posts(12, ["museums"])
    adapted, start = (scores_of(pipeline("stance-detection", model=m)(rows)) for m in (model, str(general_start)))
    np.testing.assert_allclose(adapted, start, atol=5e-3)
    assert len(model.config.hypotheses) == 1
    assert cosd_hf.evaluate(NEW, model=model)["micro_f_avg"] > 0.8


@functools.cache
def accuracy_under_a_shift(encoder, method):
    """Both domains show the class in one feature. Four more show it in the source, and mislead in the destination."""
    torch.manual_seed(0)
    labels = torch.arange(400) % 2
    source, destination = 0.5 * torch.randn(2, 400, 1, 32)
    source[:, 0, :5] += 2 * labels[:, None] - 1
    destination[:, 0, 0] += 2 * labels - 1
    destination[:, 0, 1:5] = 0.7
    arguments = DANArguments(method=method, learning_rate=3e-3, epochs=30, gamma=1000 if "coral" in method else None)
    trainer = Trainer(arguments, progress=False)
    known, new = (
        adaptation.Domain([Example("x", target, label) for label in labels.tolist()], features.to(trainer.device))
        for target, features in (("s", source), ("d", destination))
    )
    model = cosd_hf.DANForDomainAdaptation.from_encoder(encoder, views=METHODS[method][1], fitted_targets=["s", "d"])
    model, labels = model.to(trainer.device), labels.to(trainer.device)
    adaptation.fit_head(model, known, known, new, labels.float(), arguments, trainer)
    return (new.output(model).logits.argmax(1) == labels).float().mean().item()


@pytest.mark.parametrize("method", [name for name in METHODS if not name.endswith("so")])
def test_every_method_of_adapting_beats_source_only_under_a_shift(encoder, method):
    assert accuracy_under_a_shift(encoder, method) > accuracy_under_a_shift(encoder, "so") + 0.04


class OnMps(torch.Tensor):
    """Stands for a tensor on Apple's GPU, which has no float64."""

    def double(self):
        raise TypeError("MPS has no float64")

    def cpu(self):
        return self.as_subclass(torch.Tensor)


def test_features_leave_the_device_before_they_become_float64(encoder):
    features, rows = torch.randn(20, 1, 32).as_subclass(OnMps), [Example("a", "t", i % 2) for i in range(20)]
    assert silver_labels(rows, features, features).sum() == 10
    model = cosd_hf.DANForDomainAdaptation.from_encoder(encoder)
    adaptation._self_train(model, adaptation.Domain(rows, features.cpu()), features[:, 0])
    assert "self_training" in model.scorers
