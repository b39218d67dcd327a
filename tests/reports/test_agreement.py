import json

import numpy as np
import pytest
from helpers import STANCES, read_csv, write_csv

import cosd_hf
from cosd_hf import LabelSet, StanceError
from cosd_hf.data.coders import read_codings
from cosd_hf.data.columns import ReadOptions
from cosd_hf.data.examples import read_coded
from cosd_hf.metrics.agreement import alpha, kappas, model_beside_coders
from cosd_hf.outputs import NewFile
from cosd_hf.reports.evaluation_page import Evaluation, write_page

# The example of Krippendorff's "Computing Krippendorff's Alpha-Reliability", with its gaps.
PUBLISHED = {"a": "123321412...", "b": "1233224125.3", "c": ".3332342251.", "d": "12332441251."}
PAIRS = [("favor", "favor")] * 20 + [("favor", "against")] * 5 + [("against", "favor")] * 10 + [("con", "against")] * 15
WIDE = [{"text": f"post {i}", "target": "zoos", "a": a, "b": b} for i, (a, b) in enumerate(PAIRS)]
LONG = [{"text": row["text"], "target": "zoos", "coder": who, "stance": row[who]} for who in "ab" for row in WIDE]


@pytest.mark.parametrize(("ordinal", "expected"), [(False, 0.743), (True, 0.815)])
def test_krippendorffs_own_example(ordinal, expected):
    rows = [{who: labels[post].strip(".") for who, labels in PUBLISHED.items()} for post in range(12)]
    result = cosd_hf.agree(rows, coders=list(PUBLISHED), classes="1,2,3,4,5", ordinal=ordinal)
    assert result["alpha"] == pytest.approx(expected, abs=5e-4)
    assert (result["posts"], result["coded_once"], result["disagreements"], len(result["pairs"])) == (11, 1, 3, 6)


def test_every_layout_gives_the_same_result(cosd, tmp_path):
    wide = write_csv(tmp_path / "wide.csv", WIDE)
    result = json.loads(cosd("agree", wide, "--coders", "a,b", "--json"))
    (pair,) = result["pairs"]
    assert (pair["same"], pair["kappa"]) == pytest.approx((0.7, 0.4))  # Half would agree by chance.
    assert pair["low"] < 0.4 < pair["high"]
    assert f"{result['alpha']:.2f} ({result['low']:.2f} to" in cosd("agree", wide, "--coders", "a,b")
    assert cosd_hf.agree([{**row, "id": index} for index, row in enumerate(LONG[::-1])]) == result
    assert cosd_hf.agree([{**row, "id": "1E+18"} for row in LONG]) == result
    assert cosd_hf.agree([*LONG, {**LONG[0], "coder": "c"}], coders="a,b") == result
    by_id = [{"n": row["text"][5:], "who": row["coder"], "label": row["stance"]} for row in LONG]
    assert cosd_hf.agree(by_id, coder_column="who", id_column="n") == result
    own = [[{"stance": row[who], "text": row["text"]} for row in WIDE] for who in "ab"]
    files = [write_csv(tmp_path / "a.csv", own[0]), write_csv(tmp_path / "b.csv", own[1][::-1])]
    assert json.loads(cosd("agree", *files, "--json")) == result


def test_the_sheet_to_settle(tmp_path):
    rows = [{**row, "stance": ""} for row in WIDE] + [{"text": "=1+1", "target": "zoos", "a": "none"}]
    cosd_hf.agree(rows, tmp_path / "some.csv", coders="a,b")
    some = read_csv(tmp_path / "some.csv")
    assert list(some[0])[1:] == ["text", "target", "coder_a", "coder_b", "stance"]
    assert [(row["text"], row["stance"]) for row in some] == [(f"post {i}", "") for i in range(20, 35)]
    predictions = [{"text": row["text"], "target": "zoos", "predicted_stance": "none"} for row in rows]
    with pytest.raises(StanceError, match="coders disagreed on"):
        cosd_hf.shares(predictions, coded=[{**row, "stance": "none"} for row in some])
    cosd_hf.agree(rows, tmp_path / "all.csv", coders="a,b", all_rows=True)
    settled = [{**row, "stance": row["stance"] or "none"} for row in read_csv(tmp_path / "all.csv")]
    assert settled[-1]["text"] == "'=1+1"
    shares = cosd_hf.shares(predictions, coded=settled).rows
    assert [round(51 * row["corrected"]) for row in shares] == [20, 15, 16]


def test_copies_of_a_post_are_kept_apart():
    rows = [
        {"sample_row": number, "text": "yes", "coder": who, "stance": stance}
        for who, order in (("a", 1), ("b", -1))
        for number, stance in list(enumerate(STANCES))[::order]
    ]
    result = cosd_hf.agree(rows)
    assert (result["posts"], result["alpha"]) == (3, 1)
    assert result["low"] < 0.5
    with pytest.raises(StanceError, match="row 2: 'a' gave this post another label in the data, row 1"):
        cosd_hf.agree([{**row, "sample_row": ""} for row in rows])


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (WIDE, {}, "no coders among"),
        (WIDE, {"coders": "a,c"}, "no column 'c'"),
        (WIDE, {"coders": "a,A"}, "two or more different"),
        (WIDE, {"coders": "a,b", "all_rows": True}, "--output"),
        ([*WIDE, {**WIDE[0], "b": "faver"}], {"coders": "a,b"}, "row 51: unknown stance 'faver'"),
        (LONG, {"coders": "a,c"}, "none by 'c'"),
        (LONG[:50], {}, "no post has labels by two coders"),
        ([*LONG, {**LONG[0], "coder": ""}], {}, "row 101: this label has no coder"),
        ([{**row, "id": "1E+18"} for row in LONG[49:51]], {"id_column": "id"}, "row 1: 'id' holds .* has rounded"),
        ([{**row, "id": 1e18} for row in LONG[49:51]], {"id_column": "id"}, "has rounded"),
        ([{**row, "id": 10**18} for row in LONG], {"id_column": "id"}, "row 2: 'a' has another text with the id"),
    ],
)
def test_mistakes_are_named(rows, options, message):
    with pytest.raises(StanceError, match=message):
        cosd_hf.agree(rows, **options)


def test_one_class_has_no_alpha(cosd, tmp_path):
    assert cosd_hf.agree(WIDE[:20], coders="a,b")["alpha"] is None
    assert "undefined" in cosd("agree", write_csv(tmp_path / "a.csv", WIDE[:20]), "--coders", "a,b")


def coded_by(coders, posts, random, classes=3):
    """Each coder sees the true class four times in five and otherwise guesses, so alpha and kappa are 0.64."""
    truth, guesses = random.integers(classes, size=(posts, 1)), random.integers(classes, size=(posts, coders))
    return np.where(random.random((posts, coders)) < 0.8, truth, guesses)


def test_intervals_cover_the_truth():
    random = np.random.default_rng(0)
    limits = np.array([alpha(coded_by(2, 40, random), LabelSet())[1:] for _ in range(150)])
    assert ((limits[:, 0] <= 0.64) & (limits[:, 1] >= 0.64)).mean() >= 0.92
    assert np.diff(limits).mean() < 0.45
    _, low, high = alpha(coded_by(5, 250, random, classes=10), LabelSet.of(range(10)))  # Refitted in groups.
    assert 0.55 < low < 0.64 < high < 0.73


def test_a_near_miss_on_a_scale_counts_for_less():
    labels = np.array([[0, 1], [1, 0], [3, 4], [4, 3]])
    plain, scale = (kappas(labels, "ab", LabelSet.of(range(5), ordinal))[0]["kappa"] for ordinal in (False, True))
    assert (plain, scale) == pytest.approx((-1 / 3, 0.8))


def test_votes_for_training_and_a_majority_for_scoring(tmp_path):
    rows = [{**WIDE[0], "c": "none"}, WIDE[20], {**WIDE[49], "a": ""}]
    codings = read_codings(rows, ReadOptions(coders="a,b,c"))
    assert [each.label for each in read_coded(codings.by_vote(), ReadOptions())[0]] == [0, 0, 2, 0, 1, 1]
    examples = read_coded(codings.by_majority(), ReadOptions())[0]
    assert [(each.row, each.label) for each in examples] == [(1, 0), (3, 1)]
    pairs = model_beside_coders(np.array([0, 1, 2]), codings.labels, codings.coders, LabelSet())
    assert [(*pair["coders"], pair["posts"], pair["same"]) for pair in pairs if "c" not in pair["coders"]] == [
        ("the model", "a", 2, 0.5),
        ("the model", "b", 2, 1),
        ("a", "b", 2, 0.5),
    ]
    run = Evaluation("coded", examples, LabelSet(), np.array([0, 1]), None, [], set(), None, codings)
    write_page(NewFile(tmp_path / "r.html"), run)
    assert "the model and b" in (tmp_path / "r.html").read_text()
