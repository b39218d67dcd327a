import datasets
import evaluate
import numpy as np
import pytest
from helpers import STANCES, make_posts, python
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, f1_score, mean_absolute_error
from transformers import pipeline

import cosd_hf
from cosd_hf.data.examples import Example
from cosd_hf.metrics.baselines import score_labels
from cosd_hf.metrics.scores import confusions, f_avg, headline, stance_scores
from cosd_hf.metrics.uncertainty import accuracy_by_coverage, bootstrap, calibration, margin
from cosd_hf.models.labels import LabelSet

# Task A's test counts of favor, against and none (Mohammad et al., 2016).
SEMEVAL = {"a": (32, 160, 28), "c": (123, 11, 35), "f": (58, 183, 44), "h": (45, 172, 78), "l": (46, 189, 45)}
ROWS = {"predictions": [0, 1, 1, 2, 0, 1], "references": [0, 0, 1, 2, 2, 1], "targets": list("aaabbb")}


def test_the_majority_class_scores_what_semeval_published():
    rows = [(np.argmax(c), label, t) for t, c in SEMEVAL.items() for label in range(3) for _ in range(c[label])]
    predictions, references, targets = zip(*rows, strict=True)
    scores = cosd_hf.load_f_avg().compute(predictions=predictions, references=references, targets=targets)
    assert round(100 * scores["micro_f_avg"], 2) == 65.22
    assert 100 * scores["macro_f_avg"] == pytest.approx(40.09, abs=0.005)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1))
def test_it_agrees_with_scikit_learn(rows):
    predictions, references = zip(*rows, strict=True)
    scores = stance_scores([STANCES[each].upper() for each in predictions], references)
    for name, labels in (("micro_f_avg", [0, 1]), ("macro_f1", [0, 1, 2])):
        assert scores[name] == pytest.approx(
            f1_score(references, predictions, labels=labels, average="macro", zero_division=0)
        )


def test_adding_rows_and_combining():
    metric, expected = cosd_hf.load_f_avg(), stance_scores(**ROWS)
    assert expected["per_target"] == pytest.approx({"a": 2 / 3, "b": 1 / 2})
    metric.add_batch(**{name: values[:5] for name, values in ROWS.items()})
    metric.add(prediction="against", reference=1, target="B ")
    assert metric.compute() == expected
    both = evaluate.combine({"one": cosd_hf.load_f_avg(), "two": cosd_hf.load_f_avg()})
    assert both.compute(**ROWS)["two_macro_f_avg"] == expected["macro_f_avg"]
    both.add_batch(predictions=ROWS["predictions"], references=ROWS["references"])
    assert both.compute(targets=ROWS["targets"])["one_per_target"] == expected["per_target"]


@pytest.mark.parametrize("label", [0.9, 3, "pro", None])
def test_other_labels_are_refused(label):
    with pytest.raises(ValueError, match="Unknown label"):
        cosd_hf.load_f_avg().compute(predictions=[label], references=[0])


def test_evaluate_loads_it_offline_without_the_package(tmp_path):
    script = "import sys, evaluate; sys.modules['cosd_hf'] = None\n"
    script += f"print(evaluate.load(sys.argv[1]).compute(**{ROWS}))"
    done = python("-c", script, cosd_hf.F_AVG_PATH, env={"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"})
    assert done.stdout.strip() == str(stance_scores(**ROWS))


def test_the_evaluator_runs_the_pipeline(cosd_folder):
    posts = make_posts(30, seed=8)
    result = cosd_hf.load_evaluator().compute(
        pipeline("stance-detection", model=str(cosd_folder)),
        datasets.Dataset.from_list(posts),
        metric=cosd_hf.load_f_avg(),
        second_input_column="target",
    )
    expected = cosd_hf.evaluate(posts, model=cosd_folder)
    assert {name: result[name] for name in expected} == expected


def test_calibration_and_coverage_by_hand():
    confidence, right = np.array([0.95, 0.95, 0.55, 0.55]), np.array([True, False, True, True])
    assert calibration(confidence, right)["error"] == pytest.approx(0.45)
    assert accuracy_by_coverage(confidence, right)[1] == pytest.approx([1, 1 / 2, 2 / 3, 3 / 4])


def test_the_bootstrap_interval_has_the_width_of_theory():
    # Two balanced classes, 80% right: F_avg is the accuracy, whose standard error is sqrt(0.16 / 1600) = 0.01.
    _, counts = confusions(([0] * 640 + [1] * 160) + ([1] * 640 + [0] * 160), [0] * 800 + [1] * 800, None)
    assert bootstrap(counts)["micro_f_avg"] == pytest.approx([0.8 - 0.0196, 0.8 + 0.0196], abs=0.003)


@pytest.mark.parametrize("targets", [1, 2, 40])
def test_a_perfect_score_on_few_rows_is_not_certain(targets):
    intervals = bootstrap(np.array([np.diag([9, 8, 8])] * targets))
    for name in ("micro_f_avg", "macro_f_avg", "macro_f1", "per_target", "per_class"):
        assert np.all(intervals[name][0] < (0.9 if targets == 1 else 1))
        assert np.all(intervals[name][1] == 1)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_a_scale_agrees_with_scikit_learn(rows):
    predictions, references = zip((0, 4), *rows, strict=True)
    scores, steps = stance_scores(predictions, references, classes="a,b,c,d,e", ordinal=True), list(range(5))
    assert "micro_f_avg" not in scores
    assert [headline(scores), scores["mean_absolute_error"], scores["weighted_kappa"]] == pytest.approx(
        [
            f1_score(references, predictions, labels=steps, average="macro", zero_division=0),
            mean_absolute_error(references, predictions),
            cohen_kappa_score(references, predictions, labels=steps, weights="quadratic"),
        ]
    )


def test_the_module_takes_classes_when_loaded_or_computed():
    rows = {"predictions": ["pro", "pro", "con"], "references": [0, 1, 1]}
    expected = stance_scores(**rows, classes="pro,con")
    assert cosd_hf.load_f_avg(classes=["pro", "con"]).compute(**rows) == expected
    assert cosd_hf.load_f_avg().compute(**rows, classes="pro,con") == expected
    scale = cosd_hf.load_f_avg().compute(predictions=[1, 3], references=["1", 1], classes=[1, 2, 3], ordinal=True)
    assert (scale["mean_absolute_error"], scale["per_class"]["1"]["support"]) == (1, 2)
    assert headline(stance_scores(["favor", "against"], [2, 0], classes="against,none,favor")) == 1


@pytest.mark.parametrize("rows", [20, 60, 200])
@pytest.mark.parametrize("shares", [(0.05, 0.65, 0.3), (0.33, 0.34, 0.33), (0.05, 0.05, 0.2, 0.7)])
def test_the_margin_covers_the_true_score_with_a_rare_class(rows, shares):
    size, random = len(shares), np.random.default_rng(0)
    classes = LabelSet() if size == 3 else LabelSet.of("a,b,c,d")
    chances = np.array(shares)[:, None] * (0.6 * np.eye(size) + 0.4 * np.array(shares))
    covered = []
    for _ in range(200):
        gold, predicted = np.divmod(random.choice(size**2, rows, p=chances.ravel()), size)
        examples = [Example("", "t", int(label)) for label in gold]
        error = headline(score_labels(predicted, examples, classes)) - f_avg(chances, classes)
        covered.append(100 * abs(error) <= margin(predicted, examples, classes))
    assert np.mean(covered) >= 0.91  # 95%, less what 200 trials miss by chance.
    assert margin(predicted, examples, classes) < 250 / rows**0.5
