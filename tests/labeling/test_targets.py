import json

import pandas as pd
import pyarrow.parquet as pq
import pytest
from helpers import TARGETS, make_posts, read_csv, write_csv

import cosd_hf
from cosd_hf import StanceError
from cosd_hf.data.examples import read_coded
from cosd_hf.labeling.journal import Journal
from cosd_hf.labeling.options import read_options

BOTH = ["--target", "wind power", "--target", "night trains"]
WIDE = [
    {"text": "love great", "Wind power": "pro", "stance_night_trains": "none"},
    {"text": "hate ugly", "Wind power": "", "stance_night_trains": "con"},
]
LONG = "the meeting. " * 40 + "hate ugly."


@pytest.fixture(scope="module")
def detect(cosd_folder):
    detect = cosd_hf.load(cosd_folder)
    detect.model.config.learnt_replies = True
    return detect


@pytest.fixture
def wordings(tmp_path):
    return write_csv(tmp_path / "t.csv", [{"target": "wind", "wording": TARGETS[0]}, {"target": "zoos", "wording": ""}])


def test_a_row_or_a_column_for_each_target(cosd, tmp_path, cosd_folder, detect):
    posts = write_csv(tmp_path / "in.csv", [{"text": text, "target": "wind power"} for text in ("love", "", LONG)])
    cosd("predict", posts, "--model", cosd_folder, *BOTH, "--output", tmp_path / "long.csv")
    cosd("predict", posts, "--model", cosd_folder, *BOTH, "--wide", "--output", tmp_path / "wide.csv")
    long, wide = read_csv(tmp_path / "long.csv"), read_csv(tmp_path / "wide.csv")
    assert [(row["input_target"], row["target"]) for row in long] == [("wind power", each) for each in TARGETS] * 3
    for name in ("predicted_stance", "p_favor", "status", "evidence"):
        assert [row[f"{name}_{target}"] for row in wide for target in TARGETS] == [row[name] for row in long]
    expected = detect(LONG, target="night trains")
    assert float(long[-1]["p_favor"]) == pytest.approx(expected["scores"]["favor"], abs=1e-5)
    assert (long[0]["evidence"], long[-1]["evidence"]) == ("", expected["evidence"]["text"])
    assert "--wide needs" in cosd("predict", posts, "--model", cosd_folder, "--wide", fails=True)


def test_frames_and_parquet_keep_their_types(tmp_path, detect):
    frame = pd.DataFrame({"text": ["love", "hate"], "target": ["a", "b"], "n": [1, 2]}, index=["x", "y"])
    long = cosd_hf.predict(frame, model=detect, target=TARGETS)
    assert (list(long.index), list(long["target"]), list(long["n"])) == (list("xxyy"), TARGETS * 2, [1, 1, 2, 2])
    wide = cosd_hf.predict(frame, model=detect, target=TARGETS, wide=True)
    assert list(wide["p_none_night trains"]) == list(long["p_none"][1::2])
    frame.reset_index(drop=True).to_parquet(tmp_path / "in.parquet")
    cosd_hf.predict(tmp_path / "in.parquet", tmp_path / "out.parquet", model=detect, target=TARGETS)
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == long.to_dict("list") | {"evidence": [None] * 4}


def test_a_name_stays_while_its_wording_is_read(cosd, detect, cosd_folder, wordings):
    expected = pytest.approx(detect("love", target="wind power")["scores"]["favor"], abs=1e-5)
    rows = cosd_hf.predict([{"text": "love"}], model=detect, targets=wordings)
    assert [(row["target"], row["status"]) for row in rows] == [("wind", "ok"), ("zoos", "unseen_target")]
    (own,) = cosd_hf.predict([{"text": "love", "target": "Wind"}], model=detect, target={"wind": "wind power"})
    assert (rows[0]["p_favor"], own["p_favor"], own["target"]) == (expected, expected, "Wind")
    posts = make_posts(9, ["wind power"], seed=4)
    scores = cosd_hf.evaluate([{**row, "target": "wind"} for row in posts], model=detect, targets=wordings)
    assert scores["per_target"] == {"wind": cosd_hf.evaluate(posts, model=detect)["per_target"]["wind power"]}
    explained = json.loads(cosd("explain", "love", "--model", cosd_folder, "--targets", wordings, "--json"))
    assert ([each["target"] for each in explained], explained[0]["scores"]["favor"]) == (["wind", "zoos"], expected)
    assert cosd("explain", LONG, "--model", cosd_folder, *BOTH).count("Evidence, characters") == 2
    with pytest.raises(StanceError, match="cannot be the output"):
        cosd_hf.predict([{"text": "love"}], wordings, model=detect, targets=wordings, overwrite=True)


def test_coded_files_with_a_column_for_each_target(tmp_path, detect):
    examples, _ = read_coded(WIDE, read_options(target=TARGETS))
    assert [each[1:3] for each in examples] == [("wind power", 0), ("night trains", 2), ("night trains", 1)]
    assert [each.label for each in read_coded(WIDE, read_options(target="night trains"))[0]] == [2, 1]
    cosd_hf.predict(WIDE, tmp_path / "out.csv", model=detect, target=TARGETS)
    from_file = cosd_hf.evaluate(WIDE, predictions=tmp_path / "out.csv", target=TARGETS)
    assert from_file == cosd_hf.evaluate(WIDE, model=detect, target=TARGETS)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (WIDE, {}, "pass --target 'Wind power' --target night_trains"),
        (WIDE, {"target": [*TARGETS, "zoos"]}, "no column of labels for the target 'zoos'"),
        ([{"text": "a", "stance": "pro"}], {"target": TARGETS}, "one label cannot be for several"),
        ([*WIDE, {"text": "a", "Wind power": "por"}], {"target": TARGETS}, "'Wind power' has 'pro', 'por'\\."),
        (WIDE, {"targets": {"coal": "a"}, "target": "cole"}, "'cole' is not in --targets, which has 'coal'"),
        (WIDE, {"targets": {"coal": "a"}, "target": ["Coal", "cole"]}, "'cole' is not in --targets"),
        (WIDE, {"targets": TARGETS}, "list of names as target="),
        (WIDE, {"targets": [{"target": "a", "words": "b"}]}, "'target' and 'wording'"),
        (WIDE, {"targets": [{"target": "a", "wording": "b"}] * 2}, "named twice"),
        ([{"text": "a " * 500_001, "stance": "pro"}], {"target": "t"}, "row 1: the text has over 1,000,000"),
    ],
)
def test_mistakes_are_named(rows, options, message):
    with pytest.raises(StanceError, match=message):
        read_coded(rows, read_options(**options))


def test_the_context_reaches_the_model(detect, caplog, monkeypatch):
    rows = [{"text": "town", "parent": each, "target": "zoos", "stance": "pro"} for each in ("love", "", "[deleted]")]
    expected = [detect("town", target="zoos", context=each)["scores"]["favor"] for each in ("love", None, None)]
    for mark in ("[deleted]", " NA "):
        assert detect("town", target="zoos", context=mark)["scores"]["favor"] == expected[1]
    found = [row["p_favor"] for row in cosd_hf.predict(rows, model=detect, context_column="parent")]
    assert (found, found[0] != found[1]) == (pytest.approx(expected, abs=1e-5), True)
    assert read_coded(rows[1:], read_options(context_column="parent"))[1] == read_coded(rows[1:], read_options())[1]
    assert read_coded(rows, read_options(context_column="parent"))[1] != read_coded(rows, read_options())[1]
    cosd_hf.predict([{"text": "town", "contxt": "love"}], model=detect, target="zoos")
    assert "'contxt' is not read" in caplog.text
    asked, predict = [], cosd_hf.Predictor.predict
    monkeypatch.setattr(cosd_hf.Predictor, "predict", lambda self, new: asked.extend(new) or predict(self, new))
    cosd_hf.evaluate(rows, model=detect, context_column="parent")
    assert [each.context for each in asked] == ["love", "", ""]


def test_a_folder_of_text_files(tmp_path, detect, caplog):
    files = {
        "b_text.txt": LONG.encode("utf-16"),
        "a/one.TXT": b"\xef\xbb\xbflove\r\ngreat",
        "c.txt": b"",
        "d.pdf": b"%",
    }
    files |= {"._c.txt": b"\0\5", "e.txt": b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "f.txt": b"a " * 500_001}
    (tmp_path / "a").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    rows = cosd_hf.predict(tmp_path, model=detect, target="wind power")
    assert [row["file"] for row in rows] == ["a/one.TXT", "b_text.txt", "c.txt", "e.txt", "f.txt"]
    assert [row["status"] for row in rows] == ["ok", "ok", "empty_text", "unreadable", "text_too_long"]
    assert [row["text"] for row in rows[:2]] == ["love\r\ngreat", LONG]
    assert "d.pdf" in caplog.text


def test_long_texts_on_several_targets_resume(tmp_path, detect, monkeypatch):
    posts, append = [{"text": f"{LONG * 2} {row['text']}"} for row in make_posts(5)], Journal.append
    monkeypatch.setattr("cosd_hf.labeling.predict.CHUNK_ROWS", {"cpu": 6})
    options = {"model": detect, "target": TARGETS, "wide": True}
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", lambda *arguments: append(*arguments) or 1 / 0)
        with pytest.raises(ZeroDivisionError):
            cosd_hf.predict(posts, tmp_path / "out.csv", **options)
    assert (tmp_path / "out.csv.partial" / "0.records").stat().st_size == 3 * 21 + 8
    for name in ("out.csv", "unbroken.csv"):
        assert cosd_hf.predict(posts, tmp_path / name, **options) == {"ok": 10}
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "unbroken.csv").read_bytes()


@pytest.mark.parametrize(("column", "kept"), [("target", "input_target"), ("Topic", "Topic")])
def test_one_target_is_written_in_place_of_the_files_own(detect, column, kept):
    posts = [{"text": "love", column: "coal"}]
    (row,) = cosd_hf.predict(posts, model=detect, target="wind")
    assert (row["target"], row[kept]) == ("wind", "coal")
    assert list(cosd_hf.predict(pd.DataFrame(posts), model=detect, target="wind")) == list(row)
    with pytest.raises(StanceError, match="--wide needs"):
        cosd_hf.predict(posts, model=detect, target="wind", wide=True)


def test_an_output_is_not_repeated_again(detect):
    once = cosd_hf.predict(WIDE, model=detect, target=TARGETS)
    for target in (TARGETS, TARGETS[1]):
        expected = cosd_hf.evaluate(WIDE, model=detect, target=target)
        assert cosd_hf.evaluate(once, predictions=once, target=target) == expected
        assert len(read_coded(once[::-1], read_options(target=target))[0]) == (3 if target == TARGETS else 2)
    again = cosd_hf.predict(once, model=detect, target=TARGETS)
    assert [row["target"] for row in again] == TARGETS * 2
    for target in ("zoos", TARGETS[0], [*TARGETS, "zoos"]):
        with pytest.raises(StanceError, match="already has each text once for each"):
            cosd_hf.predict(once, model=detect, target=target)
    with pytest.raises(StanceError, match="already has each text"):
        read_coded([{**row, "zoos": "pro"} for row in once], read_options(target="zoos"))
    with pytest.raises(StanceError, match="--target night_trains, or"):
        read_coded(once, read_options())
    by_subject = [{**row, "target": target} for row, target in zip(WIDE, TARGETS, strict=True)]
    assert len(read_coded(by_subject, read_options(target=TARGETS))[0]) == 3


def test_one_text_file_points_to_its_folder(tmp_path, detect):
    (tmp_path / "a.txt").write_text("We love it, all of it.")
    with pytest.raises(StanceError, match="give its folder"):
        cosd_hf.predict(tmp_path / "a.txt", model=detect, target="zoos")


def test_a_long_target_is_refused_without_the_tokenizers_warning(detect, monkeypatch):
    monkeypatch.setattr(detect.model.tokenizer, "model_max_length", 64)
    monkeypatch.setattr(detect.model.tokenizer, "deprecation_warnings", warned := {})
    with pytest.raises(StanceError, match="Shorten it"):
        detect("love", target="town " * 900)
    assert not warned
