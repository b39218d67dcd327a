"""The shipped adapters, on their real encoders."""

import csv
import functools
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import scores_of
from transformers import pipeline

import cosd_hf
from cosd_hf.general import ADAPTER_FILE, FOLDERS
from cosd_hf.loading import load_pipeline
from cosd_hf.models.words import post_key

CASES, REPLIES = (  # Model-written and model-labelled.
    list(
        csv.DictReader(
            Path(__file__).with_name(name).read_text("utf-8").splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE
        )
    )
    for name in ("behaviours.tsv", "replies.tsv")
)
WRITTEN = Path(__file__).parents[2] / "scripts/general/written"
POSTS = [
    line.split("\t")
    for path in WRITTEN.glob("*.tsv")
    for line in path.read_text("utf-8").removesuffix("\n").split("\n")
]
load = functools.lru_cache(1)(cosd_hf.load)


@pytest.mark.parametrize(("name", "least"), [("default", 0.9), ("fast", 0.8)])
def test_plain_cases(name, least):
    """`pytest -s` prints the pass rates."""
    passed = {}
    for case, result in zip(CASES, load(name)(CASES), strict=True):
        passed.setdefault(case["kind"], []).append(result["label"] == case["stance"])
    print(name, {kind: f"{sum(own)}/{len(own)}" for kind, own in passed.items()})
    assert sum(map(sum, passed.values())) >= least * len(CASES)
    if name == "fast":
        del passed["sarcasm"]  # It fails most of these, as its card says.
    assert min(map(np.mean, passed.values())) >= 0.6
    assert [result["label"] for result in load(name)(REPLIES)] == [case["stance"] for case in REPLIES]


def test_a_saved_general_model_is_an_ordinary_one_that_stock_calls_agree_with(tmp_path):
    detect = load("fast")
    expected = load_pipeline(detect, exact=True)(CASES[:8])
    assert not any(result["unseen_target"] for result in expected)
    detect.save_pretrained(tmp_path)
    assert type(detect.model) is cosd_hf.CoSDForStanceDetection
    stock = pipeline("text-classification", model=str(tmp_path), top_k=None)
    results = stock([{"text": case["text"], "text_pair": case["target"]} for case in CASES[:8]])
    by_name = [{"scores": {each["label"]: each["score"] for each in result}} for result in results]
    np.testing.assert_allclose(scores_of(by_name), scores_of(expected), atol=1e-4)
    assert {each.dtype for each in stock.model.parameters()} == {torch.float32}
    saved = load_pipeline(stock.model)
    assert saved.predictor.arithmetic == detect.predictor.arithmetic
    np.testing.assert_allclose(scores_of(saved(CASES[:8])), scores_of(detect(CASES[:8])), atol=1e-4)


def test_no_training_post_repeats_a_case_or_has_a_subject_that_is_left_out():
    assert len(POSTS) >= 20_000
    assert not {post_key(case["text"]) for case in CASES} & {post_key(text) for text, *_ in POSTS}
    answers = [line.split("\t")[1] for line in (WRITTEN / "answers.txt").read_text("utf-8").splitlines()]
    assert not {post_key(case["text"]) for case in REPLIES} & set(map(post_key, answers))
    everything = " ".join(map(" ".join, POSTS)).lower()
    assert [word for word in ("cloning", "school uniform", "bitcoin", "spacex", "clinton") if word in everything] == []


@pytest.mark.parametrize("folder", FOLDERS.values(), ids=FOLDERS)
def test_each_is_a_small_adapter_on_a_pinned_encoder_with_a_card(folder):
    assert (folder / ADAPTER_FILE).stat().st_size < 12e6
    config = json.loads((folder / "config.json").read_text())
    assert len(config["base_revision"]) == 40
    assert config["base_revision"] in (folder / "README.md").read_text("utf-8")
