import shutil

import numpy as np
import pytest
from helpers import make_encoder, make_posts, scores_of
from transformers import AutoModel, pipeline

import cosd_hf
from cosd_hf import CheckpointError, StanceError
from cosd_hf.export import onnx_export
from cosd_hf.onnx_runner import OnnxRunner

pytest.importorskip("onnxruntime")
POSTS = [*make_posts(40, ["wind power", "zoos"], seed=6), {"text": "town love " * 90, "target": "night trains"}]


def test_an_export_answers_as_the_original_without_running_torch(cosd, tmp_path, folder, monkeypatch):
    assert "100.0% of the labels agree" in cosd("export", folder, "--output", tmp_path / "onnx")
    expected = pipeline("stance-detection", model=str(folder), device="cpu")(POSTS)
    exported = pipeline("stance-detection", model=str(tmp_path / "onnx"))
    with monkeypatch.context() as patch:
        patch.setattr(type(exported.model), "forward", None)
        np.testing.assert_allclose(scores_of(exported(POSTS)), scores_of(expected), atol=1e-4)
    np.testing.assert_allclose(scores_of([exported(POSTS[0], explain=True)]), scores_of(expected[:1]), atol=1e-4)
    assert cosd_hf.predict(POSTS[:1], tmp_path / "out.csv", model=tmp_path / "onnx") == {"ok": 1}
    assert b"site-packages" not in (tmp_path / "onnx" / "model.onnx").read_bytes()
    changed = AutoModel.from_pretrained(folder)
    changed.score_weights += 1
    changed.save_pretrained(tmp_path / "changed")
    shutil.copy(tmp_path / "onnx" / "model.onnx", tmp_path / "changed")
    with pytest.raises(CheckpointError, match="not made from the weights beside it"):
        cosd_hf.evaluate(POSTS[:4], model=tmp_path / "changed")


def test_two_hypotheses_and_own_classes_survive_saving_and_export(tmp_path):
    encoder = make_encoder(tmp_path / "encoder", "deberta-v2", ["entailment", "not_entailment"], layers=1)
    classes, hypotheses = ["none", "against", "favor", "other"], ["I support {target}.", "{target}"]
    model = cosd_hf.CoSDForStanceDetection.from_encoder(encoder, classes=classes, hypotheses=hypotheses)
    model.save_pretrained(tmp_path / "m")
    assert list(cosd_hf.export_onnx(tmp_path / "m", tmp_path / "onnx").shares) == classes
    expected = model(**model.collate(POSTS[:-1])).logits.softmax(1).detach()
    exported = pipeline("stance-detection", model=str(tmp_path / "onnx"))(POSTS[:-1])
    np.testing.assert_allclose([list(each["scores"].values()) for each in exported], expected, atol=1e-4)


def test_an_export_that_differs_is_not_kept(tmp_path, monkeypatch):
    encoder = make_encoder(tmp_path / "encoder", layers=1)  # Tracing takes seconds for each layer.
    model = cosd_hf.train(make_posts(80), encoder=encoder, epochs=1, recipe="paper")
    assert cosd_hf.export_onnx(model, tmp_path / "good", check=POSTS).rows == len(POSTS)
    graph, run = tmp_path / "good" / "model.onnx", OnnxRunner.__call__
    monkeypatch.setattr(onnx_export, "_write_graph", lambda _model, _batch, path: shutil.copy(graph, path))
    monkeypatch.setattr(OnnxRunner, "__call__", lambda *arguments: -run(*arguments))
    with pytest.raises(StanceError, match="it was not kept"):
        cosd_hf.export_onnx(model, tmp_path / "bad")
    assert not (tmp_path / "bad").exists()
