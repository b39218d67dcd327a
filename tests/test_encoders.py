import numpy as np
import pytest
import torch
from helpers import ARCHITECTURES, make_encoder, make_posts, scores_of
from torch.testing import assert_close
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer, pipeline

import cosd_hf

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
    hypotheses = ["The author is in favor of Wind Power.", "The author is against Wind Power."]
    entailed = [
        stock(**tokenizer(text, each, return_tensors="pt")).logits.softmax(1)[0, 2].item() for each in hypotheses
    ]
    detect = pipeline("stance-detection", model=encoder, none_threshold=0.3)
    ours = detect.model.entailment_odds(
        detect.model(**detect.model.collate([{"text": text, "target": "wind power"}])).features
    )
    assert ours.sigmoid()[0].tolist() == pytest.approx(entailed, abs=1e-5)
    assert detect(text, target="wind power")["label"] == ["favor", "against", "none"][np.argmax([*entailed, 0.3])]
    live = pipeline("stance-detection", model=stock, tokenizer=tokenizer, none_threshold=0.3)
    assert live(text, target="wind power")["scores"] == pytest.approx(detect(text, target="wind power")["scores"])
    assert stock(**tokenizer(text, return_tensors="pt")).logits.shape == (1, 3)  # It keeps its head.


@pytest.mark.parametrize("words", [1, 5, 14, 50])
def test_lean_deberta_has_the_stock_outputs_and_gradients(nli_encoder, words):
    ours = cosd_hf.CoSDForStanceDetection.from_encoder(nli_encoder)
    stock = AutoModelForSequenceClassification.from_pretrained(nli_encoder)
    text = " ".join(" ".join(row["text"] for row in make_posts(20)).split()[:words])
    tokens = ours.tokenizer([text, "love"], padding=True, return_tensors="pt")
    mine, theirs = ours.nli_head(ours.encode(**tokens))[:, 0], stock(**tokens).logits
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
