"""A user's own classes, through each kind of training."""

import json

import pytest
from helpers import FAST, make_posts, read_csv, write_csv

import cosd_hf
from cosd_hf import StanceError

CLASSES = ["reject", "aside", "endorse", "ask"]


def coded(count, seed=0, **options):
    """A fourth class is marked by a word of its own."""
    names = {"favor": "endorse", "against": "Reject", "none": "aside"}
    rows = [{**row, "label": names[row["label"]]} for row in make_posts(count, seed=seed, **options)]
    return [
        {**row, "text": " ".join(["author", "is", *row["text"].split()[:2]]), "label": "ask"} if i % 5 == 0 else row
        for i, row in enumerate(rows)
    ]


FRESH = coded(60, seed=3)


@pytest.fixture(scope="module")
def four(tmp_path_factory, nli_encoder):
    folder = tmp_path_factory.mktemp("four") / "model"
    cosd_hf.train(coded(400), folder, encoder=nli_encoder, classes=CLASSES, **FAST)
    return folder


def assert_learnt(model):
    scores = cosd_hf.evaluate(FRESH, model=model)
    assert list(scores["per_class"]) == CLASSES
    assert "micro_f_avg" not in scores
    assert scores["macro_f1"] > 0.75


def test_they_hold_through_topics_explanations_files_and_the_report(cosd, tmp_path, four):
    assert_learnt(four)
    explanation = cosd_hf.load(four)("love great town", target="wind power", explain=True)["explanation"]
    assert list(explanation["logits"]) == CLASSES
    assert explanation["topics"][0]["stance"] == explanation["neighbours"][0]["label"] == "endorse"
    data = write_csv(tmp_path / "in.csv", FRESH)
    cosd("predict", data, "--model", four, "--output", tmp_path / "out.csv")
    assert [name[2:] for name in read_csv(tmp_path / "out.csv")[0] if name.startswith("p_")] == CLASSES
    cosd("evaluate", data, "--model", four, "--report", tmp_path / "report.html")
    assert "brilliant" in (tmp_path / "report.html").read_text().partition("<h2>Topics")[2]
    assert "Macro F1" in (four / "README.md").read_text()


def test_a_start_with_other_classes_learns_them(general_start):
    assert_learnt(cosd_hf.train(coded(400), start=general_start, classes=CLASSES, epochs=6, learning_rate=0.01))


def test_training_on_keeps_the_starts_classes(four):
    assert_learnt(cosd_hf.train(coded(80, seed=5), start=four))


def test_they_hold_through_dan_and_distillation(tmp_path, four, encoder):
    assert_learnt(cosd_hf.adapt(coded(400, seed=6), coded(80, targets=["zoos"]), start=four))
    cosd_hf.distill(four, coded(500, seed=2), tmp_path / "student", encoder=encoder, epochs=8, learning_rate=3e-3)
    assert_learnt(tmp_path / "student")


def test_a_scale_of_numbers(cosd, tmp_path, nli_encoder):
    steps = {"against": -1, "none": 0, "favor": 1}
    data, test = (
        write_csv(tmp_path / f"{seed}.csv", [{**row, "label": steps[row["label"]]} for row in make_posts(seed=seed)])
        for seed in (0, 1)
    )
    flags = ["--classes=-1,0,1", "--ordinal", "--encoder", nli_encoder, "--epochs", 6, "--learning-rate", 3e-3]
    assert "Weighted kappa" in cosd("train", data, *flags, "--output", tmp_path / "m")
    scores = json.loads(cosd("evaluate", test, "--model", tmp_path / "m", "--json"))
    assert scores["weighted_kappa"] > 0.8
    assert scores["mean_absolute_error"] < 0.2


@pytest.mark.parametrize("classes", ["against,none,favor", "against,favor"])
def test_a_start_that_is_kept_answers_in_the_order_asked_for(tmp_path, general_start, classes):
    right = [row for row in make_posts(90) if row["label"] in classes]
    wrong = [{**row, "label": "favor" if row["label"] == "against" else "against"} for row in make_posts(90, seed=1)]
    model = cosd_hf.train(
        wrong, tmp_path / "m", validation=right, start=general_start, classes=classes, learning_rate=0.02
    )
    assert model.summary.saved == "the start"
    scores = cosd_hf.evaluate(right[1:], model=tmp_path / "m")
    assert ",".join(scores["per_class"]) == classes
    assert scores["per_class"]["against"]["recall"] > 0.85
    assert scores["per_class"]["favor"]["recall"] > 0.85


@pytest.mark.parametrize("classes", ["one", "a,A", "a,,b", "a,unsure", list("abcdefghijk")])
def test_classes_that_cannot_be_are_refused(classes):
    with pytest.raises(StanceError, match="2 to 10 different names"):
        cosd_hf.train(FRESH, classes=classes)
