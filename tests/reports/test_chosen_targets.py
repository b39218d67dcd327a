"""`--target` on files that have a row for each text and target."""

from types import SimpleNamespace

import pytest
from helpers import read_csv, write_csv
from matplotlib import get_data_path
from matplotlib.font_manager import fontManager

import cosd_hf
from cosd_hf import LabelSet, StanceError
from cosd_hf.data.examples import read_coded
from cosd_hf.labeling.options import read_options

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


@pytest.mark.parametrize("coded", [CODED, WIDE])
def test_a_training_file_is_known_when_one_of_its_targets_is_chosen(monkeypatch, coded):
    hashes = read_coded(coded, read_options(target=list(ANSWERS)))[1]
    config = SimpleNamespace(data_hashes=hashes, label_set=LabelSet(), only_target=None)
    monkeypatch.setattr("cosd_hf.reports.population.config_of", lambda _: config)
    with pytest.raises(StanceError, match="not trained on"):
        cosd_hf.shares(LONG, coded=coded, target="coal", model="trained")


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
