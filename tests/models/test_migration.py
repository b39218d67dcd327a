"""Checkpoints that format version 1 saved, from tiny random encoders and made-up posts."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import scores_of, zero_second_half

import cosd_hf
from cosd_hf.models.inputs import hypotheses_for

SAMPLES = Path(__file__).parents[1] / "checkpoints-v1"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())


@pytest.mark.parametrize("name", sorted(path.parent.name for path in SAMPLES.glob("*/config.json")))
def test_it_keeps_its_scores_and_does_so_when_saved_again(tmp_path, name):
    detect = cosd_hf.load(SAMPLES / name, device="cpu")
    detect.save_pretrained(tmp_path)
    assert json.loads((tmp_path / "config.json").read_text())["format_version"] == 2
    for each in (detect, cosd_hf.load(tmp_path, device="cpu")):
        np.testing.assert_allclose(scores_of(each(EXPECTED["rows"])), EXPECTED["scores"][name], atol=1e-4)
        assert "The Who" in hypotheses_for(each.model.config, "the WHO")[0]


def test_its_onnx_graph_still_runs():
    pytest.importorskip("onnxruntime")
    assert cosd_hf.load(SAMPLES / "cosd-onnx").predictor.backend is not None


def test_it_still_knows_its_training_file():
    result = cosd_hf.explain(
        "love great town", "wind power", model=SAMPLES / "cosd-onnx", examples=SAMPLES / "coded.csv"
    )
    assert result["explanation"]["neighbours"][0]["texts"]


def test_half_zeroed_weights_are_refused(tmp_path):
    zero_second_half(shutil.copytree(SAMPLES / "dan", tmp_path / "copy") / "model.safetensors")
    with pytest.raises(cosd_hf.CheckpointError, match="damaged"):
        cosd_hf.load(tmp_path / "copy")
