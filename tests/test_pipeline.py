import itertools
import json

import datasets
import numpy as np
import pytest
import torch
from helpers import STANCES, make_posts, scores_of
from hypothesis import given
from hypothesis import strategies as st
from transformers import pipeline
from transformers.pipelines.pt_utils import KeyDataset

from cosd_hf import StanceError

POSTS = make_posts(24, ["wind power", "night trains", "zoos"], seed=9)
TEXTS = [row["text"] for row in POSTS]


@pytest.fixture(scope="module")
def detect(folder):
    return pipeline("stance-detection", model=str(folder))


def test_one_text_gives_one_plain_result(detect):
    result = json.loads(json.dumps(detect("love great town", target="wind power")))
    assert result["target"] == "wind power"
    assert list(result["scores"]) == STANCES
    assert result["score"] == result["scores"][result["label"]] == max(result["scores"].values())
    assert sum(result["scores"].values()) == pytest.approx(1)


@given(order=st.permutations(range(24)), size=st.sampled_from([None, 1, 5, 100]), count=st.integers(1, 24))
def test_a_result_depends_on_its_own_row_only(detect, order, size, count):
    rows = [{**POSTS[index], "label": POSTS[-index]["label"]} for index in order[:count]]
    expected = scores_of(detect(POSTS))[order[:count]]
    np.testing.assert_allclose(scores_of(detect(rows, batch_size=size)), expected, atol=1e-4)


@given(
    text=st.text(st.characters(), min_size=1).filter(str.strip),
    target=st.text(min_size=1, max_size=8).filter(str.strip),
)
def test_any_text_gets_probabilities(detect, text, target):
    assert scores_of(detect([{"text": text, "target": target}, {"text": text, "target": "wind power"}])).sum(
        1
    ) == pytest.approx(1)


def test_every_kind_of_input(detect):
    dataset = datasets.Dataset.from_dict({"text": TEXTS})
    expected = detect(TEXTS, target="wind power")
    assert detect(tuple(TEXTS), "wind power") == expected
    assert detect([{"text": text, "text_pair": "wind power"} for text in TEXTS], truncation=True) == expected
    assert detect(dataset[:], target="wind power") == expected
    assert detect(dataset.to_pandas(), target="wind power") == detect(np.array(TEXTS), target="wind power") == expected
    for lazy in (dataset, dataset["text"], dataset.to_iterable_dataset(), KeyDataset(dataset, "text"), iter(TEXTS)):
        results = detect(lazy, target="wind power")
        assert iter(results) is results
        assert list(results) == expected
    assert detect([]) == []
    assert next(detect(itertools.cycle(TEXTS), target="wind power"))["label"] == expected[0]["label"]


@pytest.mark.parametrize("target", ["wind power", "zoo animals"])
def test_targets_match_regardless_of_case_and_spacing(detect, target):
    other = "  " + target.upper().replace(" ", "\t ")
    assert np.array_equal(scores_of(detect(TEXTS, target=other)), scores_of(detect(TEXTS, target=target)))
    assert detect(TEXTS[0], target=other)["unseen_target"] == (target == "zoo animals")


def test_a_long_text_is_cut_and_its_target_is_not(detect):
    tokenizer, room = detect.tokenizer, 64 - detect.preprocess([("town", "wind power")]).lengths.max() + 1
    results = detect(["town " * room, "town " * (room + 1), "town " * 200_000], target="wind power")
    assert [result["truncated"] for result in results] == [False, True, True]
    ids = detect.model.collate([{"text": "town " * 500, "target": "wind power"}])["input_ids"]
    assert tokenizer.decode(ids[0, 0]).endswith("wind power . [SEP]")


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ("a text", "input 1: the target is None"),
        ({"text": " ", "target": "x"}, "input 1: the text is ' '"),
        ({"text": None, "target": "x"}, "the text is None"),
        ({"tweet": "a", "target": "x"}, "no 'text'"),
        ({"text": "a", "target": "town " * 40}, "longer than 32 tokens"),
    ],
)
def test_bad_inputs_are_named(detect, item, message):
    with pytest.raises(StanceError, match=message):
        detect([POSTS[0], item])


def test_half_precision_gives_nearly_the_same(detect, folder):
    for dtype in (torch.float16, torch.bfloat16):
        half = pipeline("stance-detection", model=str(folder), dtype=dtype)
        assert half.model.dtype == dtype
        np.testing.assert_allclose(scores_of(half(POSTS)), scores_of(detect(POSTS)), atol=0.08)


def test_tokenising_ahead_for_a_gpu_keeps_the_order(detect, monkeypatch):
    pairs = [detect.resolve(post) for post in POSTS]
    expected = scores_of(detect.classify(pairs))
    with monkeypatch.context() as patch:
        patch.setattr("cosd_hf.models.pipeline_stance.GPU_SLICE", 5)
        patch.setattr(detect, "device", torch.device("cuda"))
        slices = list(detect._prepared(pairs))
    monkeypatch.setattr(detect, "_prepared", lambda _: slices)
    assert [len(each) for each in slices] == [5, 5, 5, 5, 4]
    np.testing.assert_allclose(scores_of(detect.classify(pairs)), expected, atol=1e-4)


def test_contributions_add_up_to_the_real_logits(detect):
    for post, result in zip(POSTS[:6], detect(POSTS[:6], explain=True), strict=True):
        explanation = json.loads(json.dumps(result["explanation"]))
        total = [sum(part[stance] for part in explanation["contributions"].values()) for stance in STANCES]
        assert total == pytest.approx(detect.model(**detect.model.collate([post])).logits[0].tolist(), abs=1e-4)
        assert [word["word"] for word in explanation["words"]] == post["text"].split()


def test_an_explanation_keeps_a_post_as_text(detect):
    explanation = detect("<script>alert(1)</script> \x1b[2J love", target="wind power", explain=True)["explanation"]
    assert "<script>" not in explanation._repr_html_()
    assert "&lt;script&gt;" in explanation._repr_html_()
    assert "\x1b" not in str(explanation)


def test_a_bare_encoder_is_refused(encoder):
    with pytest.raises(ValueError, match="neither a stance model nor an NLI checkpoint"):
        pipeline("stance-detection", model=encoder)
