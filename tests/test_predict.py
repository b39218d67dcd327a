import csv
import datetime
import errno
import io
import json
import signal
import zipfile

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import make_posts, python, read_csv, write_csv
from python_calamine import CalamineWorkbook
from transformers import pipeline

import cosd_hf
from cosd_hf import StanceError, StancePipeline
from cosd_hf.labeling.journal import Journal

ADDED = ["predicted_stance", "p_favor", "p_against", "p_none", "status"]
KILLED = """
import os, signal, sys
import cosd_hf
from cosd_hf.labeling.journal import Journal
append = Journal.append
def die_in_third_chunk(self, process, verdicts):
    if self.chunk(1):
        append(self, process, verdicts[:100])
        os.kill(os.getpid(), signal.SIGKILL)
    append(self, process, verdicts)
Journal.append = die_in_third_chunk
cosd_hf.predict(sys.argv[1], sys.argv[2], model=sys.argv[3])
"""


@pytest.fixture
def classified(monkeypatch):
    """The pairs that reach the model."""
    pairs, classify = [], StancePipeline.classify
    monkeypatch.setattr(StancePipeline, "classify", lambda self, new: pairs.extend(new) or classify(self, new))
    return pairs


def test_every_row_gets_one_row_and_a_status(cosd, tmp_path, cosd_folder):
    lines = ["love great,wind power", ",wind power", "love,", "a,b,c", "hate,zoos", "town " * 99 + ",wind power"]
    lines.append("a," + "town " * 50)
    (tmp_path / "in.csv").write_text("id,text,target\n" + "\n".join(f"{i},{line}" for i, line in enumerate(lines)))
    rows = list(csv.DictReader(io.StringIO(cosd("predict", tmp_path / "in.csv", "--model", cosd_folder))))
    assert list(rows[0]) == ["id", "text", "target", *ADDED]
    assert [row["id"] for row in rows] == list("0123456")
    statuses = ["ok", "empty_text", "missing_target", "unreadable", "unseen_target", "truncated", "target_too_long"]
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
    shouted = [{**row, "target": row["target"].upper()} for row in posts]
    assert cosd_hf.predict(posts * 40 + shouted, tmp_path / "out.csv", model=cosd_folder) == {"ok": 1230}
    assert len(classified) == 30


def test_after_kill_9_the_same_call_resumes(tmp_path, cosd_folder, dan_folder, classified):
    rows = make_posts(1400, seed=1) + make_posts(100, seed=1)
    posts, out = write_csv(tmp_path / "in.csv", rows), tmp_path / "out.csv"
    assert python("-c", KILLED, posts, out, cosd_folder, check=False).returncode == -signal.SIGKILL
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
    monkeypatch.setattr("cosd_hf.labeling.predict.load_pipeline", lambda *_, **__: pytest.fail("it was loaded"))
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
