"""Distilled students and ONNX exports."""

import shutil

import numpy as np
import pytest
from helpers import FAST, make_posts, scores_of, write_csv
from transformers import AutoModel, pipeline

import cosd_hf
from cosd_hf import CheckpointError, StanceError
from cosd_hf.export import onnx_export

POSTS = [*make_posts(40, ["wind power", "zoos"], seed=6), {"text": "town love " * 90, "target": "night trains"}]


def test_a_student_learns_from_its_teacher_alone(cosd, tmp_path, cosd_folder, encoder):
    wrong = write_csv(tmp_path / "u.csv", [{**row, "label": "none"} for row in make_posts(400, seed=2)])
    flags = ["--encoder", encoder, "--learning-rate", 3e-3, "--epochs", 8, "--output", tmp_path / "m"]
    out = cosd("distill", "--model", cosd_folder, "--unlabeled", wrong, *flags)
    assert "the student gave the teacher's label for" in out
    assert "times as fast" in (tmp_path / "m" / "README.md").read_text()
    assert cosd_hf.evaluate(make_posts(60, seed=3), model=tmp_path / "m")["micro_f_avg"] > 0.85
    results = pipeline("stance-detection", model=str(tmp_path / "m"))(POSTS[:2])
    assert [result["unseen_target"] for result in results] == [False, True]


def test_an_export_answers_as_the_original_without_running_torch(cosd, tmp_path, folder, monkeypatch):
    assert "100.0% of the labels agree" in cosd("export", folder, "--output", tmp_path / "onnx")
    expected = pipeline("stance-detection", model=str(folder))(POSTS, explain=False)
    exported = pipeline("stance-detection", model=str(tmp_path / "onnx"))
    monkeypatch.setattr(type(exported.model), "forward", None)
    np.testing.assert_allclose(scores_of(exported(POSTS)), scores_of(expected), atol=1e-4)
    np.testing.assert_allclose(scores_of([exported(POSTS[0], explain=True)]), scores_of(expected[:1]), atol=1e-4)
    assert cosd_hf.predict(POSTS[:1], tmp_path / "out.csv", model=tmp_path / "onnx") == {"ok": 1}
    assert b"site-packages" not in (tmp_path / "onnx" / "model.onnx").read_bytes()
    changed = AutoModel.from_pretrained(folder)
    changed.nli_head.bias.data += 1
    changed.save_pretrained(tmp_path / "changed")
    shutil.copy(tmp_path / "onnx" / "model.onnx", tmp_path / "changed")
    with pytest.raises(CheckpointError, match="not made from the weights beside it"):
        cosd_hf.evaluate(POSTS[:4], model=tmp_path / "changed")


def test_two_trained_hypotheses_survive_saving_and_export(tmp_path, nli_encoder):
    model = cosd_hf.train(make_posts(120), tmp_path / "m", encoder=nli_encoder, **FAST)
    assert (model.config.recipe, len(model.config.hypotheses)) == ("default", 2)
    cosd_hf.export_onnx(tmp_path / "m", tmp_path / "onnx")
    expected = model(**model.collate(POSTS[:-1])).logits.softmax(1).detach()
    exported = pipeline("stance-detection", model=str(tmp_path / "onnx"))(POSTS[:-1])
    np.testing.assert_allclose(scores_of(exported), expected, atol=1e-4)


def test_an_export_that_differs_is_not_kept(tmp_path, encoder, monkeypatch):
    model = cosd_hf.train(make_posts(80), encoder=encoder, epochs=1, recipe="paper")
    assert cosd_hf.export_onnx(model, tmp_path / "good", check=POSTS).rows == len(POSTS)
    forward = onnx_export._Graph.forward
    monkeypatch.setattr(onnx_export._Graph, "forward", lambda self, t: {k: -v for k, v in forward(self, t).items()})
    with pytest.raises(StanceError, match="it was not kept"):
        cosd_hf.export_onnx(model, tmp_path / "bad")
    assert not (tmp_path / "bad").exists()
