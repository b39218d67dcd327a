import datetime
import errno
import json

import datasets
import pandas as pd
import pyarrow.parquet as pq
import pytest
from python_calamine import CalamineWorkbook
from xlsxwriter.packager import Packager

import cosd_hf
from cosd_hf import StanceError


@pytest.fixture
def predict(cosd_folder, tmp_path):
    def run(rows, name):
        cosd_hf.predict(rows, tmp_path / name, model=cosd_folder, target="wind power")
        return tmp_path / name

    return run


def test_parquet_keeps_the_names_of_a_class_label(predict, tmp_path):
    rows = datasets.Dataset.from_dict({"text": ["love", "hate"], "site": ["x", "y"], "status": ["new", "old"]})
    labelled = predict(rows.class_encode_column("site").class_encode_column("status"), "a.parquet")
    cosd_hf.draw_sample(labelled, tmp_path / "sample.parquet")
    for path in (labelled, tmp_path / "sample.parquet"):
        features = datasets.Features.from_arrow_schema(pq.read_schema(path))
        assert (features["site"].names, features["input_status"].names) == (["x", "y"], ["new", "old"])


def test_json_lines_are_strict_json(predict):
    path = predict([{"text": "NaN", "a": float("inf"), "b": {"c": [float("nan"), 1]}}], "a.jsonl")
    row = json.loads(path.read_text(), parse_constant=pytest.fail)
    assert (row["text"], row["a"], row["b"]) == ("NaN", None, {"c": [None, 1]})


def test_nanosecond_timestamps_are_dates_in_a_workbook(predict):
    frame = pd.DataFrame({"text": ["love"], "at": pd.to_datetime(["2024-03-01 09:30"]).as_unit("ns")})
    sheet = CalamineWorkbook.from_path(predict(frame, "a.xlsx")).get_sheet_by_index(0, load_merged_cells=False)
    assert sheet.to_python()[1][1] == datetime.datetime(2024, 3, 1, 9, 30)


@pytest.mark.parametrize("more", [{"note": "🙂" * 20_000}, {f"c{index}": "" for index in range(16_380)}])
def test_what_a_workbook_would_cut_is_refused_before_labelling(predict, monkeypatch, more):
    monkeypatch.setattr("cosd_hf.labeling.predict.load_predictor", lambda *_, **__: pytest.fail("it was loaded"))
    with pytest.raises(StanceError, match="XLSX holds at most"):
        predict([{"text": "love", **more}], "a.xlsx")


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_full_disk_while_a_workbook_is_packed(predict, monkeypatch, tmp_path):
    def fill_up(self):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Packager, "_create_package", fill_up)
    with pytest.raises(StanceError, match=r"a\.xlsx cannot be written \(No space left"):
        predict([{"text": "love"}], "a.xlsx")
    assert [path.name for path in tmp_path.iterdir()] == ["a.xlsx.partial"]
