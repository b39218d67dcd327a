import csv
import datetime
import errno
import io
import json
import os
import signal
import zipfile

import datasets
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from forks import exit_code_of
from helpers import make_posts, read_csv, write_csv
from python_calamine import CalamineWorkbook
from transformers import pipeline

import cosd_hf
from cosd_hf import Predictor, StanceError
from cosd_hf.labeling.journal import Journal

ADDED = ["predicted_stance", "p_favor", "p_against", "p_none", "status", "evidence"]


@pytest.fixture
def classified(monkeypatch):
    """The pairs that reach the model."""
    pairs, predict = [], Predictor.predict
    monkeypatch.setattr(Predictor, "predict", lambda self, new: pairs.extend(new) or predict(self, new))
    return pairs


def test_every_row_gets_one_row_and_a_status(cosd, tmp_path, cosd_folder):
    lines = ["love great,wind power", ",wind power", "love,", "a,b,c", "hate,zoos", "town " * 99 + ",wind power"]
    lines.append("a," + "town " * 50)
    (tmp_path / "in.csv").write_text("id,text,target\n" + "\n".join(f"{i},{line}" for i, line in enumerate(lines)))
    rows = list(csv.DictReader(io.StringIO(cosd("predict", tmp_path / "in.csv", "--model", cosd_folder))))
    assert list(rows[0]) == ["id", "text", "target", *ADDED]
    assert [row["id"] for row in rows] == list("0123456")
    statuses = ["ok", "empty_text", "missing_target", "unreadable", "unseen_target", "ok", "target_too_long"]
    assert [row["status"] for row in rows] == statuses
    assert [bool(row["predicted_stance"]) for row in rows] == [True, False, False, False, True, True, False]
    expected = pipeline("stance-detection", model=str(cosd_folder))("love great", target="wind power")
    assert float(rows[0]["p_favor"]) == pytest.approx(expected["scores"]["favor"], abs=1e-5)


def test_a_broken_json_line_and_a_late_key(tmp_path, cosd_folder):
    (tmp_path / "in.jsonl").write_text(
        '{"text": "love"}\n{"text": "cut\n{"text": "hate \\ud83d", "meta": {"a": [1]}}\n'
    )
    cosd_hf.predict(tmp_path / "in.jsonl", tmp_path / "out.jsonl", model=cosd_folder, target="wind power")
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [row["status"] for row in rows] == ["ok", "unreadable", "ok"]
    assert (rows[2]["text"], rows[2]["meta"]) == ("hate \ud83d", {"a": [1]})


def test_input_columns_come_back_unchanged_and_formulas_stay_text(tmp_path, cosd_folder):
    row = {"id": 1234567890123456789, "zip": "00123", "day": datetime.date(2024, 3, 1), "n": -5, "minus": "-5.5"}
    row |= {"text": "=1+1", "status": "@mine"}
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "in.parquet")
    for name in ("o.csv", "o.jsonl", "o.parquet", "o.xlsx", "raw.csv"):
        cosd_hf.predict(
            tmp_path / "in.parquet", tmp_path / name, model=cosd_folder, target="t", escape=name != "raw.csv"
        )
    written = read_csv(tmp_path / "o.csv")[0]
    assert list(written)[6:] == ["input_status", *ADDED]
    assert list(written.values())[:7] == ["1234567890123456789", "00123", "2024-03-01", "-5", "-5.5", "'=1+1", "'@mine"]
    assert read_csv(tmp_path / "raw.csv")[0]["text"] == "=1+1"
    assert json.loads((tmp_path / "o.jsonl").read_text())["id"] == row["id"]
    assert list(pq.read_table(tmp_path / "o.parquet").to_pylist()[0].values())[:7] == list(row.values())
    cells = (
        CalamineWorkbook.from_path(tmp_path / "o.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()[1]
    )
    assert cells[:7] == [str(row["id"]), *list(row.values())[1:]]
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "o.xlsx").read("xl/worksheets/sheet1.xml")


def test_unsure_is_not_none(tmp_path, cosd_folder):
    cosd_hf.predict(make_posts(60), tmp_path / "all.csv", model=cosd_folder)
    best = [max(float(row[name]) for name in ADDED[1:4]) for row in read_csv(tmp_path / "all.csv")]
    limit = sum(best) / 60
    cosd_hf.predict(make_posts(60), tmp_path / "some.csv", model=cosd_folder, min_confidence=limit)
    assert [row["predicted_stance"] == "unsure" for row in read_csv(tmp_path / "some.csv")] == [p < limit for p in best]


def test_a_repeated_pair_is_computed_once(tmp_path, cosd_folder, classified):
    posts = make_posts(30)
    assert cosd_hf.predict(posts * 41, tmp_path / "out.csv", model=cosd_folder) == {"ok": 1230}
    assert len(classified) == 30


def predict_until_killed(posts, output, model):
    append = Journal.append

    def die_in_third_chunk(self, process, records):
        if self.finished_chunks(0) == 2:
            append(self, process, records[:100])
            os.kill(os.getpid(), signal.SIGKILL)
        append(self, process, records)

    Journal.append = die_in_third_chunk
    cosd_hf.predict(posts, output, model=model)


def test_after_kill_9_the_same_call_resumes(tmp_path, cosd_folder, dan_folder, classified):
    rows = make_posts(1400, seed=1) + make_posts(100, seed=1)
    posts, out = write_csv(tmp_path / "in.csv", rows), tmp_path / "out.csv"
    assert exit_code_of(predict_until_killed, posts, out, cosd_folder) == -signal.SIGKILL
    assert not out.exists()
    with pytest.raises(StanceError, match="the model changed"):
        cosd_hf.predict(posts, out, model=dan_folder)
    with pytest.raises(StanceError, match="the input changed"):
        cosd_hf.predict(rows[::-1], out, model=cosd_folder)
    cosd_hf.predict(posts, out, model=cosd_folder)
    assert 0 < len(classified) <= 1400 - 1024
    cosd_hf.predict(posts, tmp_path / "unbroken.csv", model=cosd_folder)
    assert out.read_bytes() == (tmp_path / "unbroken.csv").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv", "unbroken.csv"]


def test_a_full_disk_while_writing_loses_no_work(cosd, tmp_path, cosd_folder, monkeypatch, classified):
    def fill_up(self, count):
        yield self.chunk(0)
        raise OSError(errno.ENOSPC, "No space left on device")

    posts, out = write_csv(tmp_path / "in.csv", make_posts(1024)), tmp_path / "out.csv"
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "chunks", fill_up)
        assert "No space left" in cosd("predict", posts, "--model", cosd_folder, "--output", out, fails=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv.partial"]
    classified.clear()
    cosd("predict", posts, "--model", cosd_folder, "--output", out)
    assert (len(read_csv(out)), classified) == (1024, [])


def test_mistakes_are_named_before_the_model_is_loaded(cosd, tmp_path, monkeypatch):
    monkeypatch.setattr("cosd_hf.labeling.predict.load_predictor", lambda *_, **__: pytest.fail("it was loaded"))
    posts = write_csv(tmp_path / "in.csv", [{"text": "a" * 40_000}])
    (tmp_path / "old.csv").write_text("mine")
    for flags, message in [
        ([], "--target"),
        (["--target", "t", "--output", posts, "--overwrite"], "cannot be the output"),
        (["--target", "t", "--output", tmp_path / "old.csv"], "--overwrite"),
        (["--target", "t", "--output", tmp_path / "a.doc"], "unknown format"),
        (["--target", "t", "--output", tmp_path / "a.xlsx"], "32,767 characters"),
    ]:
        assert message in cosd("predict", posts, *flags, fails=True)
    assert (tmp_path / "old.csv").read_text() == "mine"


def test_a_wrong_model_path_is_named(cosd, coded_file, cosd_folder):
    assert "is a file" in cosd("predict", coded_file, "--model", cosd_folder / "config.json", fails=True)
    assert "no such folder" in cosd("predict", coded_file, "--model", "./missing", fails=True)


def test_datasets_map(cosd_folder):
    detect, posts = pipeline("stance-detection", model=str(cosd_folder)), make_posts(20)
    mapped = datasets.Dataset.from_list(posts).map(lambda batch: {"stance": detect(batch)}, batched=True)
    assert list(mapped["stance"]) == detect(posts)


def test_without_an_output_the_rows_are_returned(cosd_folder, capfd):
    detect = pipeline("stance-detection", model=str(cosd_folder))
    frame = pd.DataFrame({"text": ["love great", None], "status": [1, 2]}, index=["b", "a"])
    capfd.readouterr()
    labelled = cosd_hf.predict(frame, model=detect, target="wind power")
    rows = cosd_hf.predict([{"text": "love great"}, {"text": pd.NA}], model=detect, target="wind power")
    assert capfd.readouterr() == ("", "")
    assert list(labelled.columns) == ["text", "input_status", *ADDED]
    assert labelled["status"].to_dict() == {"b": "ok", "a": "empty_text"}
    assert list(frame.columns) == ["text", "status"]
    assert [(row["predicted_stance"], row["status"]) for row in rows] == [("favor", "ok"), (None, "empty_text")]


@pytest.mark.parametrize("name", ["predict", "evaluate", "explain", "draw_sample", "shares"])
def test_a_misspelt_keyword_is_named(name):
    with pytest.raises(TypeError, match=r"'text_colum'\. Did you mean 'text_column'"):
        getattr(cosd_hf, name)("posts.csv", text_colum="body")


def test_scores_that_are_not_numbers_give_no_label(cosd_folder):
    detect = cosd_hf.load(cosd_folder)
    detect.model.get_input_embeddings().weight.data.fill_(float("nan"))
    with pytest.raises(StanceError, match="are not numbers"):
        detect("love", target="zoos")
    (row,) = cosd_hf.predict(make_posts(1), model=detect)
    assert [row[name] for name in ADDED] == [None, None, None, None, "invalid_scores", None]
    with pytest.raises(StanceError, match="are not numbers"):
        cosd_hf.evaluate(make_posts(3, seed=3), model=detect)


@pytest.mark.parametrize("damaged", ["0.records", "job.json"])
def test_damaged_progress_is_redone_and_other_files_beside_it_stay(tmp_path, cosd_folder, monkeypatch, damaged):
    posts, out, folder = make_posts(1100), tmp_path / "out.csv", tmp_path / "out.csv.partial"
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "chunks", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            cosd_hf.predict(posts, out, model=cosd_folder)
    content = (folder / damaged).read_bytes()
    (folder / damaged).write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    (folder / "notes.txt").write_text("mine")
    cosd_hf.predict(posts, out, model=cosd_folder)
    cosd_hf.predict(posts, tmp_path / "unbroken.csv", model=cosd_folder)
    assert out.read_bytes() == (tmp_path / "unbroken.csv").read_bytes()
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_partial_folder_of_the_users_is_left_alone(tmp_path, cosd_folder):
    (tmp_path / "out.csv.partial").mkdir()
    (tmp_path / "out.csv.partial" / "job.json").write_text("{}")
    with pytest.raises(StanceError, match="holds other files"):
        cosd_hf.predict(make_posts(2), tmp_path / "out.csv", model=cosd_folder, overwrite=True)
    assert (tmp_path / "out.csv.partial" / "job.json").read_text() == "{}"


def test_an_output_is_locked_and_one_that_appears_meanwhile_stays(tmp_path, cosd_folder, monkeypatch):
    out, classify = tmp_path / "out.csv", Predictor.predict

    def meanwhile(self, pairs):
        with pytest.raises(StanceError, match="Another run"):
            cosd_hf.draw_sample([{"text": "a", "predicted_stance": "none"}], out)
        out.write_text("mine")
        return classify(self, pairs)

    monkeypatch.setattr(Predictor, "predict", meanwhile)
    with pytest.raises(StanceError, match=r"The result is in .*out-1\.csv"):
        cosd_hf.predict(make_posts(4), out, model=cosd_folder)
    assert (out.read_text(), len(read_csv(tmp_path / "out-1.csv"))) == ("mine", 4)


def test_an_output_under_a_file_is_refused(coded_file, cosd_folder):
    with pytest.raises(StanceError, match="lies under a file"):
        cosd_hf.predict(coded_file, f"{coded_file}/out.csv", model=cosd_folder)


def test_a_tilde_means_the_same_to_readers_writers_and_guards(tmp_path, cosd_folder, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    posts = write_csv(tmp_path / "in.csv", make_posts(4))
    with pytest.raises(StanceError, match="cannot be the output"):
        cosd_hf.predict("~/in.csv", posts, model=cosd_folder, overwrite=True)
    cosd_hf.predict(posts, "~/out.csv", model=cosd_folder)
    assert len(read_csv(tmp_path / "out.csv")) == 4


def test_what_a_tool_left_in_place_of_a_post_gets_no_label(cosd_folder):
    texts = ["<p><br></p>", "&nbsp;", "#NAME?", "\\N", "<Media omitted>", "#love", "<b>love</b>"]
    rows = cosd_hf.predict([{"text": text} for text in texts], target="wind power", model=cosd_folder)
    assert [row["status"] for row in rows] == ["empty_text"] * 2 + ["not_a_post"] * 3 + ["ok"] * 2
