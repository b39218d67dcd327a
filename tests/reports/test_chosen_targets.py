"""`--target` on files that have a row for each text and target."""

import pytest
from helpers import FAST, make_posts, read_csv, write_csv
from matplotlib import get_data_path
from matplotlib.font_manager import fontManager

import cosd_hf
from cosd_hf import LabelSet, StanceError
from cosd_hf.data.votes import read_votes
from cosd_hf.labeling.options import read_options
from cosd_hf.models.configuration_stance import StanceConfig

TEXTS = [f"post {i}" for i in range(4)]
ANSWERS = {"wind": "favor", "coal": "against", "zoos": "none"}
LONG = [{"text": text, "target": t, "predicted_stance": answer} for text in TEXTS for t, answer in ANSWERS.items()]
# The model is right about coal in three posts of four, and always about the others.
CODED = [{"text": row["text"], "target": row["target"], "stance": row["predicted_stance"]} for row in LONG]
CODED[1]["stance"] = "none"
WIDE = [{"text": text} | {row["target"]: row["stance"] for row in CODED if row["text"] == text} for text in TEXTS]
COAL = [{"text": row["text"], "stance": row["coal"]} for row in WIDE]


def test_shares_and_samples_are_of_the_chosen_targets(cosd, tmp_path):
    rows = cosd_hf.shares([*LONG, {"text": "", "target": "wind"}], target="Coal")
    assert [(row["target"], row["rows"], row["raw"]) for row in rows.rows] == [("coal", 4, raw) for raw in (0, 1, 0)]
    assert "no predicted stance" not in str(rows)
    assert {row["target"] for row in cosd_hf.shares(LONG, target=["wind", "zoos"]).rows} == {"wind", "zoos"}
    file, first, second = write_csv(tmp_path / "p.csv", LONG), tmp_path / "1.csv", tmp_path / "2.csv"
    cosd("sample", file, "--target", "coal", "--target", "zoos", "--size", 4, "--output", first)
    assert sorted(row["target"] for row in read_csv(first)) == ["coal", "coal", "zoos", "zoos"]
    cosd("sample", file, "--target", "coal", "--exclude", first, "--output", second)
    assert "not among" not in cosd.err
    assert sorted(row["text"] for row in read_csv(first) + read_csv(second) if row["target"] == "coal") == TEXTS


@pytest.mark.parametrize("target", ["coal", ["coal"]])
@pytest.mark.parametrize("coded", [CODED, WIDE, COAL])
def test_coded_files_of_every_shape_give_the_chosen_targets_labels(coded, target):
    alone = [{"text": text, "predicted_stance": "against"} for text in TEXTS]
    for predictions in (LONG, alone):
        result = cosd_hf.shares(predictions, coded=coded, target=target)
        assert [(row["target"], row["corrected"]) for row in result.rows] == [
            ("coal", each) for each in (0, 0.75, 0.25)
        ]
        assert "no label" not in str(result)
    for predictions in (LONG, LONG[1::3]):
        scores = cosd_hf.evaluate(coded, predictions=predictions, target=target)
        assert (scores["accuracy"], list(scores["per_target"])) == (0.75, ["coal"])
    assert cosd_hf.draw_sample(LONG, target=target, examples=coded[: len(coded) // 4]) == 3


def test_evaluate_picks_targets_or_rewords_the_only_one():
    bare = [{"predicted_stance": row["predicted_stance"]} for row in LONG]
    for predictions in (LONG, bare):
        assert cosd_hf.evaluate(CODED, predictions=predictions, target=["coal", "wind"])["accuracy"] == 7 / 8
    assert list(cosd_hf.evaluate(CODED[1::3], predictions=bare[1::3], target="mines")["per_target"]) == ["mines"]


@pytest.mark.parametrize("target", ["cole", ["wind", "cole"]])
def test_an_absent_target_is_refused(target):
    message = "no row about 'cole': its column 'target' has 'wind', 'coal', 'zoos'"
    for report in (cosd_hf.shares, cosd_hf.draw_sample):
        with pytest.raises(StanceError, match=message):
            report(LONG, target=target)
    for gold in (CODED, [{**row, "cole": "pro"} for row in WIDE]):
        with pytest.raises(StanceError, match=message):
            cosd_hf.evaluate(gold, predictions=LONG, target=target)


def test_a_target_column_is_needed_for_several_and_can_be_ignored():
    assert cosd_hf.shares(LONG, target="energy", target_column="").rows[0]["rows"] == 12
    with pytest.raises(StanceError, match="no target column"):
        cosd_hf.shares([{"predicted_stance": "none"}], target=["wind", "coal"])


@pytest.fixture
def pretend_training(monkeypatch):
    """Gives the reports the config of a model that was trained on these rows with these flags."""

    def train(coded, **flags):
        examples, hashes = read_votes(coded, read_options(**flags))
        config = StanceConfig(data_hashes=hashes, targets=sorted({each.target for each in examples}))
        config.set_order(LabelSet().names)
        for report in ("population", "evaluation"):
            monkeypatch.setattr(f"cosd_hf.reports.{report}.config_of", lambda _: config)

    monkeypatch.setattr("cosd_hf.reports.evaluation.load_predictor", lambda *_, **__: pytest.fail("Rows leaked."))
    return train


PREFIXED = [{"text": row["text"]} | {f"stance_{name}": row[name] for name in ANSWERS} for row in WIDE]
WORDED = {"targets": {name: f"more {name}" for name in ANSWERS}}


@pytest.mark.parametrize(
    ("coded", "trained_with", "flags"),
    [
        (CODED, {}, {}),
        (CODED, WORDED, WORDED),
        (CODED, {"target": "coal"}, {}),
        (WIDE, {"target": list(ANSWERS)}, {}),
        (WIDE, {"target": list(ANSWERS)}, {"label_column": "coal"}),
        (WIDE, WORDED, WORDED),
        (WIDE, {"target": ["zoos", "coal"], **WORDED}, WORDED),
        (PREFIXED, {"target": ["zoos", "coal", "wind"]}, {}),
        ([{**row, "stance_dams": "none"} for row in PREFIXED], {"target": [*ANSWERS, "dams"]}, {}),
    ],
)
def test_a_training_file_is_known_when_one_of_its_targets_is_chosen(pretend_training, coded, trained_with, flags):
    pretend_training(coded, **trained_with)
    flags = {"target": "coal", "model": "trained", **flags}
    more = [*LONG, {"text": "a new post", "target": "coal", "predicted_stance": "none"}]
    for gold, examples in ((coded, None), (coded[::-1], coded)):
        with pytest.raises(StanceError, match="all 4 rows were used in training"):
            cosd_hf.evaluate(gold, examples=examples, **flags)
        with pytest.raises(StanceError, match="not trained on"):
            cosd_hf.shares(LONG, coded=gold, examples=examples, **flags)
    assert cosd_hf.draw_sample(more, examples=coded, **flags) == 1
    with pytest.raises(StanceError, match="not the rows that the model was trained on"):
        cosd_hf.evaluate(coded, examples=coded[1:], **flags)


def test_rewording_a_target_does_not_hide_its_training_rows(pretend_training):
    pretend_training(coal := CODED[1::3])
    for gold, examples in ((coal, None), (coal[::-1], coal)):
        with pytest.raises(StanceError, match="all 4 rows were used in training"):
            cosd_hf.evaluate(gold, examples=examples, target="mines", model="trained")


def test_examples_on_another_target_leave_no_row_out():
    examples = [CODED[0], CODED[-2]]  # The first post on wind, and the last on coal.
    assert cosd_hf.evaluate(COAL, predictions=LONG, target="coal", examples=examples)["accuracy"] == 2 / 3


def test_a_model_knows_its_file_with_a_column_for_each_target(cosd, tmp_path, encoder):
    rows = [{"text": row["text"], "a": row["label"], "b": "none", "c": "favor"} for row in make_posts(24)]
    rows = [row | {"d": "against", "e": "none"} for row in rows]
    rows[0]["b"] = ""  # So the model meets its targets in another order than they were named in.
    file, model = write_csv(tmp_path / "wide.csv", rows), tmp_path / "model"
    cosd_hf.train(file, model, target=["e", "b", "a", "d"], encoder=encoder, **{**FAST, "epochs": 1})
    assert "all 24 rows were used" in cosd("evaluate", file, "--target", "a", "--model", model, fails=True)
    assert (cosd.err.count("labels from"), cosd.err.count("text from")) == (1, 1)
    mixed = write_csv(tmp_path / "mixed.csv", [*rows[:5], {**rows[1], "text": "a new post"}])
    cosd("evaluate", mixed, "--target", "a", "--model", model, "--examples", file)
    assert "5 of the 6 rows were used in training" in cosd.err
    cosd("evaluate", file, "--target", "c", "--model", model)
    assert "used in training" not in cosd.err


@pytest.mark.parametrize("in_columns", [True, False])
def test_only_the_chosen_targets_ties_are_counted(tmp_path, caplog, in_columns):
    caplog.set_level("INFO", "cosd_hf")
    rows = [{"text": row["text"], "target": row["target"], "x": row["stance"], "y": "against"} for row in CODED]
    rows[2] |= {"x": "", "y": ""}
    votes = [{"text": r["text"], "target": r["target"], "who": who, "stance": r[who]} for r in rows for who in "xy"]
    gold, flags = (rows, {"coders": "x,y"}) if in_columns else (votes, {"coder_column": "who"})
    scores = cosd_hf.evaluate(gold, predictions=LONG, target="coal", report=tmp_path / "r.html", **flags)
    assert scores["accuracy"] == 1
    assert " 1 posts whose coders are tied" in caplog.text
    assert "no coder labelled" not in caplog.text
    assert "left out 1 text on which the coders were tied" in (tmp_path / "r.html").read_text("utf-8")
    with pytest.raises(StanceError, match="no post has a majority"):
        cosd_hf.evaluate(gold, predictions=LONG, target="wind", **flags)
    if not in_columns:
        cosd_hf.evaluate(gold, predictions=[{"prediction": "none"}] * len(gold), target="coal")
        assert "1 of the 4 posts conflict" in caplog.text


@pytest.mark.parametrize("target", [None, "zoos"])
def test_a_coder_sees_no_numbered_labels_of_any_target(tmp_path, target):
    codes = {"Wind": 0, "coal_label": 1, "stance_solar": 2, "distance": 1}
    cosd_hf.draw_sample([row | codes for row in LONG], tmp_path / "s.csv", target=target)
    assert list(read_csv(tmp_path / "s.csv")[0])[1:] == ["text", "target", "distance", "stance"]


@pytest.mark.filterwarnings("error:Glyph")
def test_a_plot_finds_a_font_or_gives_one_note(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(fontManager, "ttflist", [f for f in fontManager.ttflist if f.fname.startswith(get_data_path())])
    script = "\N{MATHEMATICAL SCRIPT CAPITAL A}"  # Matplotlib comes with a font for it, but not as its default.
    cosd_hf.shares([{"target": script, "predicted_stance": "none"}]).plot().savefig(tmp_path / "a.png")
    assert "boxes" not in caplog.text
    cosd_hf.shares([{"target": "风电", "predicted_stance": "none"}], plot=tmp_path / "b.png")
    assert caplog.text.count("boxes for '风电'") == 1
