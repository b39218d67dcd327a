import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import STANCES, make_posts, scores_of
from hypothesis import given
from hypothesis import strategies as st
from transformers import pipeline
from transformers.pipelines.pt_utils import KeyDataset

from cosd_hf import StanceError
from cosd_hf.models.inputs import Query, hypotheses_for
from cosd_hf.models.predictor import Predictor

POSTS = make_posts(24, ["wind power", "night trains", "zoos"], seed=9)
TEXTS = [row["text"] for row in POSTS]


@pytest.fixture(scope="module")
def detect(folder):
    return pipeline("stance-detection", model=str(folder), device="cpu")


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


def test_a_text_that_fits_is_read_in_one_pass_and_a_target_is_never_cut(detect):
    tokenizer, room = detect.tokenizer, 64 - detect.model.prepare([Query("town", "wind power")]).lengths.max() + 1
    fits, long = detect.predictor.predict(Query("town " * size, "wind power") for size in (room, room + 1))
    assert (fits.reading, len(long.reading.windows), long.truncated) == (None, 2, False)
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
        ({"text": "town " * 200_001, "target": "x"}, "over 1,000,000 characters"),
        ({"text": "a", "target": "x", "context": 7}, "the context is 7"),
        ({"text": "a", "target": "x", "contxt": "b"}, "'contxt'. If you mean 'context'"),
        ({"text": "a", "Target": "x"}, "'Target'. If you mean 'target'"),
    ],
)
def test_bad_inputs_are_named(detect, item, message):
    with pytest.raises(StanceError, match=message):
        detect([POSTS[0], item])


def test_half_precision_gives_nearly_the_same(detect, folder):
    for dtype in (torch.float16, torch.bfloat16):
        half = pipeline("stance-detection", model=str(folder), dtype=dtype)
        assert half.model.dtype == dtype
        assert np.abs(scores_of(half(POSTS)) - scores_of(detect(POSTS))).mean() < 0.025


def test_tokenising_ahead_for_a_gpu_keeps_the_order(detect, monkeypatch):
    queries, expected = [Query(post["text"], post["target"]) for post in POSTS], scores_of(detect(POSTS))
    with monkeypatch.context() as patch:
        patch.setattr("cosd_hf.models.predictor.GPU_SLICE", 5)
        patch.setattr(Predictor, "device", torch.device("cuda"))
        slices = list(detect.predictor._prepared(queries))
    monkeypatch.setattr(detect.predictor, "_prepared", lambda _: slices)
    assert [len(each) for each in slices] == [5, 5, 5, 5, 4]
    np.testing.assert_allclose(scores_of(detect(POSTS)), expected, atol=1e-4)


def test_contributions_add_up_to_the_real_logits(detect):
    for post, result in zip(POSTS[:6], detect(POSTS[:6], explain=True), strict=True):
        explanation = json.loads(json.dumps(result["explanation"]))
        total = [sum(part[stance] for part in explanation["contributions"].values()) for stance in STANCES]
        assert total == pytest.approx(
            detect.model(**detect.model.prepare([Query(post["text"], post["target"])]).batch([0], detect.device))
            .logits[0]
            .tolist(),
            abs=1e-4,
        )
        assert [word["word"] for word in explanation["words"]] == post["text"].split()


def test_an_explanation_keeps_a_post_as_text(detect):
    explanation = detect("<script>alert(1) \x1b[2J love", target="wind power", explain=True)["explanation"]
    assert "<script>" not in explanation._repr_html_()
    assert "&lt;script&gt;" in explanation._repr_html_()
    assert "\x1b" not in str(explanation)


def test_a_bare_encoder_is_refused(encoder):
    with pytest.raises(ValueError, match="neither a stance model nor an NLI checkpoint"):
        pipeline("stance-detection", model=encoder)


def test_threads_give_the_results_of_a_serial_run(detect):
    posts = ["love town", "love town " * 40] * 40
    with ThreadPoolExecutor(8) as threads:
        together = list(threads.map(lambda post: detect(post, target="wind power"), posts))
    assert together == [detect(post, target="wind power") for post in posts[:2]] * 40


def test_a_second_pipelines_wording_leaves_the_first_alone(nli_encoder):
    first = pipeline("stance-detection", model=nli_encoder)
    before = first(POSTS)
    second = pipeline("stance-detection", model=first.model, none_threshold=0.001)
    third = pipeline("stance-detection", model=first.model, hypotheses=["i love {target}", "i hate {target}"])
    assert first(POSTS) == before != second(POSTS)
    assert third(POSTS) != before


def test_several_targets_give_a_list_for_each_text(detect):
    targets = ["wind power", "zoos"]
    results = detect(POSTS[:3], target=targets)
    for column, target in enumerate(targets):
        own = [each[column] for each in results]
        assert {each["target"] for each in own} == {target}
        np.testing.assert_allclose(scores_of(own), scores_of(detect(TEXTS[:3], target=target)), atol=1e-4)
    (short,) = detect(TEXTS[0], target={"wind": "wind power"})
    assert short == {**detect(TEXTS[0], target="wind power"), "target": "wind"}
    assert [each[0]["target"] for each in detect(TEXTS[0], target=targets, top_k=1)] == targets
    with pytest.raises(StanceError, match="named twice"):
        detect(TEXTS[0], target=["zoos", "Zoos"])


def test_other_keys_are_passed_over(detect):
    assert detect({**POSTS[0], "content": "a", "target_id": 1, "context_id": 2, 3: 4}) == detect(POSTS[0])


def test_pandas_rows_and_gaps(detect):
    frame = pd.DataFrame({"text": TEXTS[:2], "target": ["night trains", None]})
    expected = [detect(TEXTS[0], target="night trains"), detect(TEXTS[1], target="zoos")]
    assert frame.apply(detect, axis=1, target="zoos").tolist() == expected
    assert [result["target"] for result in detect(frame, target="zoos")] == ["night trains", "zoos"]
    assert detect({"text": TEXTS[1], "target": pd.NA}, target="zoos") == expected[1]


def test_top_k_and_truncation(detect):
    scores = detect(POSTS[0])["scores"]
    ranked = [{"label": name, "score": scores[name]} for name in sorted(scores, key=scores.get, reverse=True)]
    assert detect(POSTS[0], top_k=None) == ranked
    assert detect(POSTS[:1], top_k=2) == [ranked[:2]]
    assert detect(POSTS[0], truncation=False)["scores"] == scores
    with pytest.raises(StanceError, match="cannot be read"):
        detect("a" + "<i></i>" * 9 + "\1" * 3000, target="zoos", truncation=False)


def test_a_target_keeps_its_spelling(detect):
    assert all(" the WHO." in each for each in hypotheses_for(detect.model.config, " the  WHO"))


@pytest.mark.parametrize(
    ("html", "plain"),
    [
        ("clean &amp; great: i &lt;3 town", "clean & great: i <3 town"),
        (
            '<p>i love <a href="https://a.example/ugly" class="tag">#<span>wind</span></a></p><p>power</p>',
            "i love #wind power",
        ),
        ("<!DOCTYPE html><head><STYLE a>ugly</STYLE></head>lo<!-- > hate -->ve<script>'<!--'</script>", "love"),
    ],
)
def test_html_is_read_as_a_browser_shows_it(detect, html, plain):
    assert detect(html, target="wind power")["scores"] == detect(plain, target="wind power")["scores"]


def test_a_post_without_spaces_is_explained_in_parts(detect):
    text = "风电项目破坏了海岸线我们坚决反对"
    words = [each["word"] for each in detect(text, target="zoos", explain=True)["explanation"]["words"]]
    assert ("".join(words), len(words)) == (text, 8)


def test_the_device_that_was_asked_for_holds_among_several_processes(folder, monkeypatch):
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_rank", lambda *_: 0)
    model = pipeline("stance-detection", model=str(folder), device="cpu").model
    assert pipeline("stance-detection", model=model, device=torch.device("meta")).predictor.device.type == "meta"
