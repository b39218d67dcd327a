"""Label sets other than favor, against and none, from `predict` to the reports."""

import json

import pytest
from helpers import read_csv, write_csv
from transformers import pipeline

import cosd_hf
from cosd_hf import StanceError
from cosd_hf.models.labels import LabelSet
from cosd_hf.models.predictor import Prediction

SETS = [LabelSet.of("agree,disagree,discuss,unrelated"), LabelSet.of("-1,0,1,2,3", True), LabelSet.of("yes,no")]


@pytest.fixture
def echo(encoder):
    """Makes a pipeline that answers the class whose place ends the text."""

    def make(classes):
        model = cosd_hf.CoSDForStanceDetection.from_encoder(encoder, classes=classes.names, ordinal=classes.ordinal)
        detect, low = pipeline("stance-detection", model=model), 0.3 / (len(classes) - 1)
        detect.predictor.predict = lambda queries: [
            Prediction([0.7 if text[-1] == str(i) else low for i in range(len(classes))], False, False)
            for text, *_ in queries
        ]
        return detect

    return make


def posts(classes):
    """Every fourth is coded as the first class, whatever it says."""
    ids = [(row, row // 4 % len(classes)) for row in range(80)]
    return [{"text": f"post {row} {i}", "target": "t", "label": classes.names[i if row % 4 else 0]} for row, i in ids]


@pytest.mark.parametrize("classes", SETS, ids=",".join)
def test_from_predictions_to_reports(cosd, tmp_path, echo, classes):
    rows = [{**row, "p_value": "0.5"} for row in posts(classes)]
    gold, out = write_csv(tmp_path / "gold.csv", rows), tmp_path / "out.csv"
    cosd_hf.predict(gold, out, model=echo(classes))
    assert list(read_csv(out)[0])[4:] == ["predicted_stance", *(f"p_{name}" for name in classes), "status", "evidence"]
    scores = cosd_hf.evaluate(gold, model=echo(classes), report=tmp_path / "r.html")
    assert scores["accuracy"] == pytest.approx(0.75 + 0.25 / len(classes))
    assert (list(scores["per_class"]), scores["per_target"]) == (list(classes), {"t": scores["macro_f1"]})
    page = (tmp_path / "r.html").read_text()
    assert ("F_avg" in page, "Weighted kappa" in page) == (False, classes.ordinal)
    command = ["evaluate", gold, "--predictions", out, *["--ordinal"] * classes.ordinal]
    assert json.loads(cosd(*command, "--json")) == scores
    assert ("Mean absolute error" in cosd(*command)) == classes.ordinal
    cosd_hf.draw_sample(out, tmp_path / "s.csv", size=40)
    truth = {row["text"]: row["label"] for row in rows}
    coded = [{**row, "stance": truth[row["text"]]} for row in read_csv(tmp_path / "s.csv")]
    assert list(coded[0])[1:] == ["text", "target", "p_value", "stance"]
    result = cosd_hf.shares(out, coded=coded, plot=tmp_path / "a.png")
    assert [row["stance"] for row in result.rows] == list(classes)
    assert result.rows[0]["low"] < list(truth.values()).count(classes.names[0]) / 80 < result.rows[0]["high"]
    assert [label.get_text() for label in result.plot().axes[0].get_xticklabels()] == list(classes)


def test_classes_that_are_not_the_models_are_refused(
    echo,
):
    with pytest.raises(StanceError, match="the model has yes,no"):
        cosd_hf.evaluate(posts(SETS[0]), model=echo(SETS[2]), classes=SETS[0].names)
    with pytest.raises(StanceError, match="the model has favor,against,none"):
        cosd_hf.predict(posts(SETS[0]), classes="yes,no")


def test_predictions_without_probabilities_take_the_classes_given():
    rows = [{"predicted_stance": each} for each in (1, 1, 1, 5)]
    assert [row["raw"] for row in cosd_hf.shares(rows, classes=range(1, 6)).rows] == [0.75, 0, 0, 0, 0.25]
