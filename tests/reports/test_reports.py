import json
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import STANCES, make_posts, read_csv, write_csv
from scipy.special import logit
from transformers import pipeline

import cosd_hf
from cosd_hf import StanceError
from cosd_hf.metrics.corrected_shares import coded_only, corrected

FRESH = make_posts(60, seed=3)


def test_predictions_score_as_the_model_does_and_must_line_up(cosd, tmp_path, cosd_folder):
    gold = write_csv(tmp_path / "gold.csv", FRESH)
    cosd("predict", gold, "--model", cosd_folder, "--output", tmp_path / "p.csv", "--min-confidence", 0.99)
    scores = json.loads(cosd("evaluate", gold, "--predictions", tmp_path / "p.csv", "--json"))
    assert scores == json.loads(cosd("evaluate", gold, "--model", cosd_folder, "--json"))
    assert f"{100 * scores['micro_f_avg']:.1f}" in cosd("evaluate", gold, "--model", cosd_folder)
    rows = read_csv(tmp_path / "p.csv")
    for wrong, message in [
        (rows[:-1], "ends after 59 rows"),
        ([rows[0], rows[3], *rows[2:]], "line 3 has"),
        ([{**rows[0], "predicted_stance": ""}, *rows[1:]], "has no predicted stance"),
    ]:
        assert message in cosd("evaluate", gold, "--predictions", write_csv(tmp_path / "w.csv", wrong), fails=True)


def test_the_report_is_whole_flags_training_rows_and_keeps_posts_as_text(tmp_path, cosd_folder, coded_file):
    attack = {"text": "<script>alert(1)</script> love great", "target": "<img src=x>", "label": "against"}
    rows = [*FRESH, *make_posts()[:7], attack, {**attack, "label": "none"}]
    cosd_hf.evaluate(rows, model=cosd_folder, report=tmp_path / "r.html", examples=coded_file)
    page = (tmp_path / "r.html").read_text()
    assert "7 more rows were used in training, and are left out" in page
    assert all(part in page for part in ("N-gram SVM", "Majority class", "Confusion", "calibration error", "brilliant"))
    assert "&lt;script&gt;" in page
    assert not re.search(r"<script|<img src=x|(src|href)=\"(?!data:)", page)
    cosd_hf.evaluate(coded_file, model=cosd_folder, report=tmp_path / "own.html", include_trained=True)
    assert "180 of these rows were used in training" in (tmp_path / "own.html").read_text()


def test_explain_takes_texts_only_from_the_true_training_file(cosd, tmp_path, cosd_folder, coded_file):
    command = ["explain", "town love brilliant", "--target", "wind power", "--model", cosd_folder]
    assert re.search(r"favor +rows \d+, \d+, \d+", cosd(*command))
    explanation = json.loads(cosd(*command, "--examples", coded_file, "--json"))["explanation"]
    assert sum(group["vote"] for group in explanation["neighbours"]) == pytest.approx(1)
    group = explanation["neighbours"][0]
    assert group["texts"] == [make_posts()[row - 1]["text"] for row in group["rows"]]
    assert explanation["topics"][0]["stance"] == "favor"
    other = write_csv(tmp_path / "other.csv", make_posts()[::-1])
    assert "not the rows that the model was trained on" in cosd(*command, "--examples", other, fails=True)


def test_a_words_weight_is_the_fall_in_log_odds_without_it(cosd_folder):
    detect = pipeline("stance-detection", model=str(cosd_folder))
    whole = detect("awful coast  year", target="wind power", explain=True)
    shorter = detect(["coast year", "awful year", "awful coast"], target="wind power")
    odds = logit([result["scores"][whole["label"]] for result in (whole, *shorter)])
    weights = [word["weight"] for word in whole["explanation"]["words"]]
    assert weights == pytest.approx(odds[0] - odds[1:], abs=1e-3)
    assert np.argmax(weights) == 0


def corpus(rows, shares, random):
    """True labels, and the probabilities of a model that is 80% right and otherwise says favor."""
    truth = random.choice(3, rows, p=shares)
    return truth, 0.05 + 0.85 * np.eye(3)[np.where(random.random(rows) < 0.8, truth, 0)]


@pytest.mark.parametrize(("coded", "shares"), [(100, [0.2, 0.7, 0.1]), (100, [0.6, 0.02, 0.38]), (8, [0.3, 0.5, 0.2])])
def test_intervals_cover_the_truth_and_are_no_wider_than_the_samples_own(coded, shares):
    random = np.random.default_rng(0)
    truth, probabilities = corpus(5000, shares, random)
    actual, covered, widths = np.bincount(truth) / 5000, [], []
    for _ in range(1000):
        rows = random.choice(5000, coded, replace=False)
        ours, plain = (
            corrected(truth[rows], probabilities[rows], probabilities.mean(0), 5000),
            coded_only(truth[rows], 5000),
        )
        covered.append((ours.low <= actual) & (actual <= ours.high))
        widths.append([(each.high - each.low).mean() for each in (ours, plain)])
    assert np.mean(covered, 0).min() >= 0.93
    assert np.mean(widths, 0)[0] <= np.mean(widths, 0)[1] * (0.85 if coded == 100 else 1)


@pytest.fixture
def predicted(tmp_path):
    """Three months, the last thin, with each row's true label by its text."""
    random, rows, truths = np.random.default_rng(1), [], {}
    for month, size, shares in (("01", 2000, [0.1, 0.8, 0.1]), ("02", 1990, [0.5, 0.3, 0.2]), ("03", 10, [1, 0, 0])):
        for label, p in zip(*corpus(size, shares, random), strict=True):
            truths[f"post {len(rows)}"] = STANCES[label]
            row = {
                "text": f"post {len(rows)}",
                "target": "Zoos",
                "date": f"2024-{month}-15 10:00",
                "site": len(rows) % 2,
            }
            rows.append(
                {**row, "predicted_stance": STANCES[p.argmax()], "p_favor": p[0], "p_against": p[1], "p_none": p[2]}
            )
    rows.append({**rows[0], "text": "", "predicted_stance": ""})
    return write_csv(tmp_path / "predicted.csv", rows), truths


def test_uncorrected_shares_say_so_and_have_no_interval(cosd, predicted):
    result = json.loads(cosd("shares", predicted[0], "--by", "site", "--json"))
    assert not result["corrected"]
    assert [set(row) for row in result["rows"]] == [{"target", "group", "rows", "stance", "raw"}] * 6
    assert sum(row["rows"] * row["raw"] for row in result["rows"]) == pytest.approx(4000, abs=1)
    out = cosd("shares", predicted[0])
    assert "UNCORRECTED" in out
    assert "1 rows have no predicted stance" in out


def test_from_a_drawn_sample_to_corrected_shares(cosd, tmp_path, predicted):
    file, truths = predicted
    cosd("sample", file, "--date-column", "date", "--size", 400, "--output", tmp_path / "sample.csv")
    sample = read_csv(tmp_path / "sample.csv")
    assert list(sample[0]) == ["\ufeffsample_row", "text", "target", "date", "site", "stance"]
    assert [sum(f"-{month}-" in row["date"] for row in sample) for month in ("01", "02", "03")] == [200, 199, 1]
    coded = [{**row, "stance": truths[row["text"]]} for row in sample]
    result = cosd_hf.shares(file, coded=coded, date_column="date", plot=tmp_path / "a.png", output=tmp_path / "t.csv")
    january, march = result.rows[0], result.rows[6]
    assert (january["period"], january["stance"], january["coded_rows"]) == ("2024-01", "favor", 200)
    assert january["low"] < list(truths.values())[:2000].count("favor") / 2000 < january["high"] < january["raw"]
    assert march["high"] - march["low"] > 0.9
    assert len(result.plot().axes[0].collections) == 3
    assert (tmp_path / "a.png").read_bytes()[1:4] == b"PNG"
    assert len(read_csv(tmp_path / "t.csv")) == 9
    bare = [{name: row[name] for name in ("text", "target", "stance")} for row in coded]
    assert cosd_hf.shares(file, coded=bare, date_column="date").rows == result.rows
    with pytest.raises(StanceError, match="is not among the predictions"):
        cosd_hf.shares(file, coded=[{**coded[0], "text": "another post"}])


def test_training_rows_are_neither_drawn_nor_used_to_correct(tmp_path, predicted):
    file, truths = predicted
    rows = [{"text": text, "target": "zoos", "stance": label} for text, label in truths.items()]
    cosd_hf.draw_sample(file, tmp_path / "s.csv", size=50, examples=rows[:3900])
    assert all(int(row["text"].split()[1]) >= 3900 for row in read_csv(tmp_path / "s.csv"))
    result = cosd_hf.shares(file, coded=rows[3800:], examples=rows[:3900])
    assert result.rows[0]["coded_rows"] == 100
    assert result.rows[0]["low"] == result.rows[0]["high"] == round(list(truths.values()).count("favor") / 4000, 4)
    with pytest.raises(StanceError, match="not trained on"):
        cosd_hf.shares(file, coded=rows[:50], examples=rows[:3900])


def test_files_that_name_their_columns_and_targets_differently(cosd, tmp_path, predicted):
    file, truths = predicted
    rows = [{"text": text, "target": "zoos", "stance": label} for text, label in truths.items()]
    nameless = [{name: row[name] for name in row if name != "target"} for row in read_csv(file)]
    coded = [{"Beitrag": row["text"], "code": row["stance"]} for row in rows[:150]] + [{"Beitrag": "post 200"}]
    result = cosd_hf.shares(nameless, coded=coded, examples=rows[:50], text_column="Beitrag", label_column="code")
    assert result.rows[0]["coded_rows"] == 100
    assert "1 rows of the sample have no label" in str(result)
    assert len(cosd_hf.shares(file, by=["site", "date"]).rows) == 2 * 3 * 3
    assert "no row about 'parks'" in cosd("shares", file, "--target", "parks", fails=True)


CASES = Path(__file__).parents[1] / "cases"


def test_training_rows_and_their_copies_are_left_out_of_scores(cosd, cosd_folder, coded_file):
    copies = [{**row, "text": f"RT @someone: {row['text']}!", "label": "none"} for row in make_posts()[:9]]
    scores = cosd_hf.evaluate([*copies, *FRESH], model=cosd_folder, examples=coded_file)
    assert scores == cosd_hf.evaluate(FRESH, model=cosd_folder)
    assert "all 180 rows were used in training" in cosd("evaluate", coded_file, "--model", cosd_folder, fails=True)
    with pytest.raises(StanceError, match="all 90 rows were used in training"):
        cosd_hf.evaluate(coded_file, model=cosd_folder, target="wind power")


def test_a_model_knows_its_training_file_in_shares_and_sample(cosd, tmp_path, cosd_folder, coded_file):
    cosd_hf.predict(make_posts() + FRESH, tmp_path / "all.csv", model=cosd_folder)
    command = ["shares", tmp_path / "all.csv", "--coded", coded_file, "--model", cosd_folder]
    assert "no row that the model was not trained on" in cosd(*command, fails=True)
    cosd_hf.predict(coded_file, tmp_path / "own.csv", model=cosd_folder)
    assert "none left to draw" in cosd("sample", tmp_path / "own.csv", "--model", cosd_folder, fails=True)


@pytest.mark.parametrize("name", ["copies_chinese.csv", "copies_thumbs.csv"])
def test_opposite_posts_are_not_copies(cosd, name):
    cosd("evaluate", CASES / name, "--predictions", CASES / name, "--examples", CASES / name)
    assert "used in training" not in cosd.err


def test_gold_labels_are_not_taken_for_predictions(cosd):
    command = ["evaluate", CASES / "gold.csv", "--predictions", CASES / "pred_other_name.csv", "--json"]
    assert "--prediction-column" in cosd(*command, fails=True)
    assert json.loads(cosd(*command, "--prediction-column", "gpt_label"))["accuracy"] == 0
    cosd("evaluate", CASES / "gold.csv", "--predictions", CASES / "gold.csv")
    assert "Is it a copy?" in cosd.err


@pytest.mark.parametrize("name", ["twitter_archive.json", "telegram.json"])
def test_nested_posts_are_found_again_in_a_csv_of_predictions(tmp_path, cosd_folder, name):
    cosd_hf.predict(CASES / name, tmp_path / "p.csv", model=cosd_folder, target="wind power")
    coded = [{"text": text, "stance": "con"} for text in ("I love the new turbines.", "The turbines ruin the coast.")]
    assert [row["corrected"] for row in cosd_hf.shares(tmp_path / "p.csv", coded=coded).rows] == [0, 1, 0]


def test_targets_that_are_numbers_are_not_pooled():
    with pytest.raises(StanceError, match="'target' holds numbers"):
        cosd_hf.shares([{"target": number, "predicted_stance": "none"} for number in (1, 2)])


def test_groups_and_dates_are_the_users_own(cosd_folder):
    def found(source, key, **options):
        return sorted({row[key] for row in cosd_hf.shares(source, **options).rows})

    assert found(cosd_hf.predict(CASES / "own_status.csv", model=cosd_folder), "group", by="status") == [
        "guest",
        "member",
    ]
    assert found(CASES / "case_groups.csv", "group", by="video") == ["DQW4", "dQw4"]
    assert found(CASES / "dates_month_name.csv", "period", date_column="date") == ["2023-06", "2023-07"]
    nested = [{"user": {"town": "Ely", "at": "2024-03-01"}, "predicted_stance": "none"}]
    assert found(nested, "group", by="user.town", date_column="user.at") == ["Ely"]
    with pytest.raises(StanceError, match="line 2: '23390'"):
        found(CASES / "stata_r_dates.csv", "period", date_column="date")


def test_probabilities_in_another_order_or_damaged():
    row = {"predicted_stance": "favor", "p_none": 0.1, "p_against": 0.1, "p_favor": 0.8}
    assert [(r["stance"], r["raw"]) for r in cosd_hf.shares([row]).rows] == [("favor", 1), ("against", 0), ("none", 0)]
    with pytest.raises(StanceError, match=r"row 1: its probabilities, '#N/A'"):
        cosd_hf.shares([{**row, "p_favor": "#N/A"}])


@pytest.mark.parametrize("flags", [[], ["--label-column", "my_code"]])
def test_a_coder_sees_no_earlier_answer(cosd, flags):
    assert cosd("sample", CASES / "case_groups.csv", *flags).splitlines()[0] == "sample_row,text,target,video,stance"


def test_a_sheet_for_coders_opens_in_excel_and_matches_again(tmp_path):
    rows = [{"text": "@zoë no", "target": "t", "predicted_stance": "none"}]
    cosd_hf.draw_sample(rows, tmp_path / "s.csv")
    assert (tmp_path / "s.csv").read_bytes().decode() == "\ufeffsample_row,text,target,stance\r\n1,'@zoë no,t,\r\n"
    coded = write_csv(tmp_path / "c.csv", [{**read_csv(tmp_path / "s.csv")[0], "stance": "against"}])
    assert [row["corrected"] for row in cosd_hf.shares(rows, coded=coded).rows] == [0, 1, 0]
