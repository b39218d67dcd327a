"""transformers' own ways give our answer or a clear error, never another answer."""

import inspect
from functools import partial

import datasets
import numpy as np
import pytest
import torch
from helpers import FAST, STANCES, make_posts, scores_of
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments, pipeline

import cosd_hf
from cosd_hf import CheckpointError, StanceError

POSTS = make_posts(12, ["wind power", "night trains"], seed=9)
PAIRS = [row["text"] for row in POSTS], [row["target"] for row in POSTS]


@pytest.fixture(scope="module", params=["cosd", "dan", "zero-shot"])
def saved(request, tmp_path_factory):
    """On a real tokenizer, which can give a text back as it was."""
    folder, encoder = tmp_path_factory.mktemp("stock") / "model", request.getfixturevalue("deberta_encoder")
    if request.param == "cosd":
        model = cosd_hf.train(make_posts(), encoder=encoder, **FAST)
        model.score_weights[1] = 1
    elif request.param == "dan":
        model = cosd_hf.adapt(make_posts(), make_posts(60, seed=1), encoder=encoder, method="d-dann")
    else:
        model = cosd_hf.load(encoder).model
    model.save_pretrained(folder)
    return str(folder)


def test_the_classification_pipeline_and_auto_classes_agree_with_ours(saved):
    odd = ["Don't @ann: it’s naïve… love 🦩\U0001fae8 &amp; hope!", "风电，好", "ｈａｔｅ… town", "town " * 40]
    rows = POSTS + [{"text": text, "target": target} for text in odd for target in ("Wind  POWER", "the U.S.")]
    expected = scores_of(cosd_hf.load(saved, device="cpu")(rows))
    stock = pipeline("text-classification", model=saved, top_k=None, batch_size=4, device="cpu")
    results = stock([{"text": row["text"], "text_pair": row["target"]} for row in rows])
    by_name = [{"scores": {each["label"]: each["score"] for each in result}} for result in results]
    np.testing.assert_allclose(scores_of(by_name), expected, atol=1e-4)
    model, tokenizer = AutoModelForSequenceClassification.from_pretrained(saved), AutoTokenizer.from_pretrained(saved)
    logits = model(**tokenizer(*PAIRS, padding=True, return_tensors="pt")).logits
    np.testing.assert_allclose(logits.softmax(1).detach(), expected[: len(POSTS)], atol=1e-4)
    with pytest.raises(StanceError, match="needs a text and a target"):
        stock("love")


def test_topics_are_not_guessed_from_a_tokenizer_that_loses_words(cosd_folder):
    model = AutoModelForSequenceClassification.from_pretrained(cosd_folder)
    model.score_weights[1] = 1
    with pytest.raises(StanceError, match=r"model\.collate"):
        model(**model.tokenizer(*PAIRS, padding=True, return_tensors="pt"))


def test_html_is_not_guessed_from_a_tokenizer_that_loses_words():
    model = cosd_hf.CoSDForStanceDetection.from_encoder("sentence-transformers/all-MiniLM-L6-v2")
    tokens = model.tokenizer("Don't build it!", "wind power", return_tensors="pt")
    torch.testing.assert_close(
        model(**tokens).logits, model(**model.collate([{"text": "Don't build it!", "target": "wind power"}])).logits
    )
    with pytest.raises(StanceError, match=r"model\.collate"):
        model(**model.tokenizer("love &amp; hope", "wind power", return_tensors="pt"))


def test_added_tokens(tmp_path, cosd_folder):
    model, tokenizer = (
        each.from_pretrained(cosd_folder) for each in (AutoModelForSequenceClassification, AutoTokenizer)
    )
    tokenizer.add_tokens(["zzqq"])
    model.resize_token_embeddings(len(tokenizer))
    with pytest.raises(StanceError, match=r"model\.tokenizer"):
        model(**tokenizer("zzqq", "wind power", return_tensors="pt"))
    expected = pipeline("stance-detection", model=model, tokenizer=tokenizer)("zzqq love", target="wind power")
    model.save_pretrained(tmp_path)
    assert cosd_hf.load(tmp_path)("zzqq love", target="wind power")["scores"] == pytest.approx(expected["scores"])


def test_numbers_as_labels_have_one_meaning(encoder):
    rows = [{**POSTS[0], "label": label} for label in range(3)]
    declared = cosd_hf.CoSDForStanceDetection.from_encoder(encoder, id2label={0: "1", 1: "2", 2: "3"})
    assert declared.collate(rows)["labels"].tolist() == [0, 1, 2]
    with pytest.raises(StanceError, match="could stand for any"):
        cosd_hf.CoSDForStanceDetection.from_encoder(encoder, classes=["1", "2", "3"]).collate(rows[1:])
    with pytest.raises(StanceError, match="remove_unused_columns"):
        declared.collate([{"label": 0}])


def test_several_labels_for_a_row_are_refused(cosd_folder):
    with pytest.raises(StanceError, match="problem_type"):
        AutoModelForSequenceClassification.from_pretrained(cosd_folder, problem_type="multi_label_classification")


def test_hidden_states_and_attentions(cosd_folder):
    model = AutoModelForSequenceClassification.from_pretrained(cosd_folder)
    batch = model.collate(POSTS)
    output = model(**batch, output_hidden_states=True, output_attentions=True)
    assert [each.shape[::2] for each in output.hidden_states] == [(12, 32)] * 4
    assert len(output.attentions) == 3
    assert torch.equal(output.logits, model(**batch).logits)


def test_labels_in_another_order_keep_their_meaning(tmp_path, folder):
    model = AutoModelForSequenceClassification.from_pretrained(folder, id2label={0: "none", 1: "favor", 2: "against"})
    model.save_pretrained(tmp_path)
    batch, usual = model.collate(POSTS), AutoModelForSequenceClassification.from_pretrained(folder)
    expected = usual(**batch).logits[:, [2, 0, 1]]
    for each in (model, AutoModelForSequenceClassification.from_pretrained(tmp_path)):
        torch.testing.assert_close(each(**batch).logits, expected)
    assert model.collate([{**POSTS[0], "label": label} for label in (0, "FAVOR")])["labels"].tolist() == [0, 1]


def test_other_labels_need_a_new_head(folder, encoder):
    with pytest.raises(CheckpointError, match="ignore_mismatched_sizes=True"):
        AutoModelForSequenceClassification.from_pretrained(folder, num_labels=5)
    resized = AutoModelForSequenceClassification.from_pretrained(folder, num_labels=5, ignore_mismatched_sizes=True)
    rows = [{**row, "label": 4} for row in POSTS]
    for model in (resized, cosd_hf.CoSDForStanceDetection.from_encoder(encoder, num_labels=5)):
        assert model(**model.collate(rows)).logits.shape == (12, 5)
    named = cosd_hf.CoSDForStanceDetection.from_encoder(encoder, id2label={0: "yes", 1: "no"})
    assert list(pipeline("stance-detection", model=named)(POSTS[0])["scores"]) == ["yes", "no"]


def test_encoded_labels_are_never_swapped(tmp_path, encoder):
    rows = datasets.Dataset.from_list([{**row, "label": row["label"].upper()} for row in make_posts(240)])
    model, encoded = cosd_hf.CoSDForStanceDetection.from_encoder(encoder), rows.class_encode_column("label")
    assert model.collate(list(rows))["labels"].tolist() == [STANCES.index(label.lower()) for label in rows["label"]]
    with pytest.raises(StanceError, match="could stand for any"):
        model.collate(list(encoded))
    arguments = TrainingArguments(tmp_path, learning_rate=3e-3, remove_unused_columns=False, use_cpu=True)
    Trainer(model, arguments, partial(model.collate, names=encoded.features["label"].names), encoded).train()
    assert cosd_hf.evaluate(POSTS, model=model)["accuracy"] > 0.9


def test_peft_trains_an_adapter_and_the_head(tmp_path, nli_encoder):
    from peft import LoraConfig, get_peft_model

    model = cosd_hf.CoSDForStanceDetection.from_encoder(nli_encoder)
    batch = model.collate(POSTS)
    before = model(**batch).logits
    adapted = get_peft_model(model, LoraConfig(task_type="SEQ_CLS", target_modules=["query_proj", "dense"]))
    arguments = TrainingArguments(
        tmp_path, num_train_epochs=6, learning_rate=1e-2, remove_unused_columns=False, use_cpu=True
    )
    Trainer(adapted, arguments, model.collate, datasets.Dataset.from_list(make_posts(240))).train()
    with torch.no_grad():
        assert (adapted.eval()(**batch).logits.argmax(1) == batch["labels"]).float().mean() > 0.9
        with adapted.disable_adapter():
            torch.testing.assert_close(adapted(**batch).logits, before, atol=1e-4, rtol=0)
    adapted.merge_and_unload().save_pretrained(tmp_path / "merged")
    assert cosd_hf.evaluate(POSTS, model=tmp_path / "merged")["accuracy"] > 0.9


@pytest.mark.parametrize("name", [name for name in cosd_hf.__all__ if name[0].islower()])
def test_a_public_function_shows_its_keywords_and_an_example(name):
    function = getattr(cosd_hf, name)
    assert "```python" in function.__doc__
    assert not {"options", "layout"} & inspect.signature(function).parameters.keys()
    assert set(cosd_hf._LAZY) <= set(cosd_hf.__all__) <= set(dir(cosd_hf))
