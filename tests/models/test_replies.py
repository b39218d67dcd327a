from copy import deepcopy

import pytest
from helpers import FAST, make_posts

import cosd_hf
from cosd_hf.data.examples import Example
from cosd_hf.models.inputs import REPLY, Query, _say_once
from cosd_hf.training.data import prepare


@pytest.fixture(scope="module")
def model(cosd_folder):
    model = cosd_hf.load(cosd_folder).model
    model.config.learnt_replies = True
    return model


def words(model, rows, row=0):
    return model.tokenizer.decode(rows.batch([row])["input_ids"][0, 0]).split()


def test_a_reply_is_read_in_one_form_and_its_topics_are_its_own(model):
    queries = [Query("love town", "wind power", "<p>ugly waste</p>"), Query("love town", "wind power", "<p></p>")]
    queries += [Query(REPLY.format(text="love town", parent="ugly waste"), "wind power"), Query(*queries[0][:2])]
    rows = model.prepare(queries)
    assert words(model, rows, 0) == words(model, rows, 2) != words(model, rows, 1) == words(model, rows, 3)
    assert rows.extras["topic_shares"][0].equal(rows.extras["topic_shares"][3])


@pytest.mark.parametrize("length", [1, 30, 45, 55])
def test_a_parent_never_takes_the_replys_room(model, length):
    rows = model.prepare([Query("town " * length, "wind power", "ugly " * 5000)])
    assert (words(model, rows).count("town"), rows.truncated[0]) == (length, False)
    assert "ugly" in words(model, rows) or length > 30


def test_every_window_gets_the_parent(model):
    ugly, seen = model.tokenizer.convert_tokens_to_ids("ugly"), []

    def backend(batch):
        seen.extend((batch["input_ids"] == ugly).flatten(1).any(1).tolist())
        return model(**batch).logits.detach()

    list(cosd_hf.Predictor(model, backend=backend).predict([Query("the town. " * 60, "zoos", "ugly " * 99)]))
    assert len(seen) > 3
    assert all(seen)


def test_a_model_that_never_learnt_replies_reads_them_alone(nli_encoder, cosd_folder, caplog):
    _say_once.cache_clear()
    for detect in map(cosd_hf.load, (nli_encoder, cosd_folder)):
        assert detect("town", target="zoos", context="love great") == detect("town", target="zoos")
    assert "never learnt to read replies" in caplog.text


def test_training_on_replies_makes_a_model_that_reads_them(tmp_path, nli_encoder):
    posts = make_posts(60)
    rows = [{**row, "context": parent["text"]} for row, parent in zip(posts, posts[::-1], strict=True)]
    cosd_hf.train(rows, tmp_path / "model", encoder=nli_encoder, **FAST | {"learning_rate": 1e-2})
    detect = cosd_hf.load(tmp_path / "model")
    reply = detect({"text": "town", "context": "love great"}, target="zoos")
    assert reply == detect("town", target="zoos", context="love great") != detect("town", target="zoos")


def test_a_long_row_is_learnt_by_one_passage(model, encoder):
    text = "the meeting. " * 70 + "i hate wind power. " + "the meeting. " * 70
    examples = [Example("love", "wind power", 0), Example(text, "wind power", 1)]
    blank = cosd_hf.CoSDForStanceDetection.from_encoder(encoder).train()
    rows = prepare(blank, examples)
    assert (len(rows), "hate" in words(blank, rows, 1), blank.training) == (2, True, True)
    evidence = cosd_hf.loading.load_pipeline(deepcopy(model))(text, target="wind power")["evidence"]["text"]
    assert words(model, prepare(model, examples), 1) == words(model, model.prepare([Query(evidence, "wind power")]))
