import numpy as np
import pytest
import torch
from helpers import ARCHITECTURES, make_encoder, make_posts, scores_of
from torch.testing import assert_close
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer, pipeline

import cosd_hf
from cosd_hf.models import acceleration, encoders

NLI = ["contradiction", "neutral", "entailment"]


@pytest.mark.parametrize("labels", [None, NLI], ids=["plain", "nli"])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_trains_saves_and_reloads_to_the_same_scores(tmp_path, architecture, labels):
    encoder, posts = make_encoder(tmp_path / "encoder", architecture, labels), make_posts(100)
    model = cosd_hf.train(posts, tmp_path / "model", encoder=encoder, epochs=2, learning_rate=3e-3)
    before = scores_of(pipeline("stance-detection", model=model)(posts))
    reloaded = AutoModel.from_pretrained(tmp_path / "model")
    np.testing.assert_allclose(scores_of(pipeline("stance-detection", model=reloaded)(posts)), before, atol=1e-6)
    assert before.std(0).min() > 0


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_zero_shot_is_the_stock_classifiers_entailment(tmp_path, architecture):
    encoder, text = make_encoder(tmp_path, architecture, NLI), "love the coast"
    stock, tokenizer = (
        AutoModelForSequenceClassification.from_pretrained(encoder),
        AutoTokenizer.from_pretrained(encoder),
    )
    hypotheses = ["The author is in favor of wind power.", "The author is against wind power."]
    entailed = [
        stock(**tokenizer(text, each, return_tensors="pt")).logits.softmax(1)[0, 2].item() for each in hypotheses
    ]
    detect = pipeline("stance-detection", model=encoder, none_threshold=0.3)
    ours = detect.model.scorers["entailment"].odds(
        detect.model(**detect.model.collate([{"text": text, "target": "wind power"}])).features
    )
    assert ours.sigmoid()[0].tolist() == pytest.approx(entailed, abs=1e-5)
    assert detect(text, target="wind power")["label"] == ["favor", "against", "none"][np.argmax([*entailed, 0.3])]
    live = pipeline("stance-detection", model=stock, tokenizer=tokenizer, none_threshold=0.3)
    assert live(text, target="wind power")["scores"] == pytest.approx(detect(text, target="wind power")["scores"])
    assert stock(**tokenizer(text, return_tensors="pt")).logits.shape == (1, 3)  # It keeps its head.


@pytest.mark.parametrize("words", [1, 5, 14, 50])
def test_lean_deberta_has_the_stock_outputs_and_gradients(nli_encoder, words):
    ours = cosd_hf.load(nli_encoder).model
    stock = AutoModelForSequenceClassification.from_pretrained(nli_encoder)
    text = " ".join(" ".join(row["text"] for row in make_posts(20)).split()[:words])
    tokens = ours.tokenizer([text, "love"], padding=True, return_tensors="pt")
    features = ours.encode({name: values[:, None] for name, values in tokens.items()})
    mine, theirs = ours.scorers["entailment"].head(features)[:, 0], stock(**tokens).logits
    assert_close(mine, theirs)
    (mine.square().sum() + theirs.square().sum()).backward()
    for one, other in zip(ours.encoder.deberta.parameters(), stock.deberta.parameters(), strict=True):
        assert_close(one.grad, other.grad, atol=1e-5, rtol=1e-4)


def test_kept_position_projections_follow_the_weights(nli_encoder):
    model = cosd_hf.CoSDForStanceDetection.from_encoder(nli_encoder)
    batch = model.collate(make_posts(3))
    with torch.no_grad():
        before = model(**batch).logits
        model.encoder.deberta.encoder.rel_embeddings.weight.normal_()
        after = model(**batch).logits
    assert not torch.allclose(before, after, atol=1e-4)
    assert_close(after, model(**batch).logits)  # With gradients on, nothing is kept.


@pytest.fixture
def untried_shortcuts():
    probes = acceleration._onednn_works, acceleration._lean_pass_works
    yield lambda: [each.cache_clear() for each in probes]
    for each in probes:
        each.cache_clear()


@pytest.mark.parametrize("fault", ["switch", "raises", "differs"])
def test_without_the_shortcuts_the_stock_modules_give_the_same(cosd_folder, monkeypatch, untried_shortcuts, fault):
    detect, posts = cosd_hf.load(cosd_folder, device="cpu"), make_posts(9)
    expected = scores_of(detect(posts))
    assert acceleration.has_lean_pass(detect.model.encoder)
    if fault == "switch":
        monkeypatch.setenv("COSD_STOCK", "1")
    else:
        untried_shortcuts()
        wrong = (lambda *_: torch.full((2, 1, 1, 1), 9.0)) if fault == "differs" else None
        monkeypatch.setattr(acceleration, "_onednn_linear", wrong)
        monkeypatch.setattr(acceleration, "last_states", wrong)
    monkeypatch.setattr(encoders, "last_states", None)
    with torch.no_grad():
        assert not isinstance(acceleration.fast_products(torch.device("cpu")), acceleration._OneDnn)
    np.testing.assert_allclose(scores_of(detect(posts)), expected, atol=1e-5)


def test_an_nli_head_that_leans_to_yes_does_not_find_stances_in_small_talk():
    name = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
    stock = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32)
    stock.classifier.bias.data[stock.config.label2id["entailment"]] += 7

    def labels(**options):
        detect = pipeline("stance-detection", model=stock, tokenizer=name, **options)
        return [each["label"] for each in detect(["I had pancakes.", "Wind farms are wonderful."], target="wind power")]

    assert labels(none_threshold=0.01)[0] != "none"
    assert labels() == ["none", "favor"]
