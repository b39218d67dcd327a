import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import cosd_hf
from cosd_hf import LabelSet, Predictor
from cosd_hf.models.windows import merged, neutral_classes, sentences_of, windows_of
from cosd_hf.models.words import without_html

NEUTRAL = neutral_classes(LabelSet())
PAGE = "The meeting in town. " * 60


def count_words(texts):
    return [len(without_html(text).split()) for text in texts]


def pieces(text, count=count_words, size=12):
    return [text[each.start : each.end] for each in sentences_of(text, count, size)]


@pytest.fixture(scope="module")
def detect(cosd_folder):
    """It knows two words, so that a test shows how passages are chosen and not how well a tiny model reads."""
    detect = cosd_hf.load(cosd_folder)
    cues = torch.tensor(detect.tokenizer.convert_tokens_to_ids(["love", "hate"]))

    def logits(batch):
        found = (batch["input_ids"][:, 0, :, None] == cues).any(1).float()
        return torch.cat([6 * found, torch.full((len(found), 1), 3.0)], dim=1)

    detect.predictor = Predictor(detect.model, backend=logits)
    return detect


@pytest.mark.parametrize(
    "sentences",
    [
        ["It costs 3.50 a\nday. ", '"No!" ', "Why not"],
        ["我们反对。", "「真的吗？」", "是的"],
        ["<p>", "He said &quot;no.&quot;", "</p><p>", "So <a href='a. b'>it</a> ends&#46;", "&nbsp;", "Caf&eacute;"],
    ],
)
def test_sentences_are_found_in_the_users_own_string(sentences):
    assert pieces("".join(sentences)) == [each.strip() for each in sentences if without_html(each).strip()]


@given(st.lists(st.sampled_from(["town ", "a. ", "风", "。", "\n", "x" * 50]), min_size=1, max_size=200))
def test_windows_hold_every_character_once_and_fit(parts):
    text = "".join(parts) + "end"
    sentences = sentences_of(text, lambda texts: [len("".join(each.split())) for each in texts], 40)
    windows = [[sentences[index] for index in window] for window in windows_of(sentences, 40)]
    assert max(sum(each.tokens for each in window) for window in windows) <= 40
    assert "".join("".join(text[each[0].start : each[-1].end] for each in windows).split()) == "".join(text.split())


def test_neutral_pages_neither_drown_a_passage_nor_add_up():
    pages = [[0.3, 0.1, 0.6]] * 200
    assert merged(np.array(pages), NEUTRAL, 200)[1].argmax() == 2
    best, scores = merged(np.array([*pages, [0.02, 0.95, 0.03]]), NEUTRAL, 201)
    assert (best, scores.argmax()) == (200, 1)


def test_passages_that_disagree_make_the_answer_unsure():
    scores = merged(np.array([[0.98, 0.01, 0.01], [0.01, 0.98, 0.01]]), NEUTRAL, 2)[1]
    assert scores[0] == pytest.approx(scores[1])


@pytest.mark.parametrize(
    ("labels", "neutral"),
    [
        (LabelSet.of("agree,disagree,discuss,Unrelated"), [3]),
        (LabelSet.of("1,2,3,4,5", ordinal=True), [2]),
        (LabelSet.of("yes,no"), []),
    ],
)
def test_own_classes(labels, neutral):
    assert np.flatnonzero(neutral_classes(labels)).tolist() == neutral
    passages = np.full((3, len(labels)), 1 / len(labels))
    passages[1] = np.eye(len(labels))[1]
    assert merged(passages, neutral_classes(labels), 3)[1].argmax() == 1


@pytest.mark.parametrize("text", [f"{PAGE}I hate it.", f"I hate it. {PAGE}", f"{PAGE}I hate it. {PAGE}"], ids=len)
def test_a_buried_remark_decides_and_is_the_evidence(detect, text):
    html = "<p>" + text.replace(". ", ".</p>\n<p>").replace("town", "<b>t&#111;wn</b>")
    results = detect([text, html, text.replace(".", "")], target="wind power")
    for given_text, result in zip([text, html, text.replace(".", "")], results, strict=True):
        evidence = result["evidence"]
        assert (result["label"], result["truncated"]) == ("against", False)
        assert given_text[evidence["start"] : evidence["end"]] == evidence["text"]
        assert "hate" in evidence["text"]
        assert len(without_html(evidence["text"])) < 350
    assert results[0]["scores"] == results[1]["scores"]
    assert detect(PAGE, target="wind power")["label"] == "none"


@pytest.mark.parametrize("hidden", ["<!-- {} -->", "<script type='a'>{}</script>", "<style>{}</style>"])
@pytest.mark.parametrize("page", ["", PAGE], ids=len)
def test_hidden_html_is_neither_read_nor_evidence(detect, hidden, page):
    hidden = hidden.format("I hate it. " * 99)
    text = f"{hidden}I love{hidden} it.{hidden} {page}{hidden}"
    result, plain = detect([text, f"I love it. {page}"], target="wind power")
    assert (result["label"], result["scores"], result["truncated"]) == ("favor", plain["scores"], False)
    start, end, evidence = result["evidence"].values()
    assert (start, text[start:end], evidence[-1]) == (len(hidden), evidence, ".")
    assert without_html(evidence) == plain["evidence"]["text"].strip()


def test_what_is_unclosed_or_escaped_is_text():
    unclosed = "<!-- <script> a " * 60_000  # Would take minutes if each end were looked for.
    assert without_html(f"{unclosed}<style>b</style>") == unclosed
    assert without_html("&lt;!-- a --&gt;") == "<!-- a -->"


def test_markup_does_not_use_up_a_short_texts_room(detect):
    assert detect("<p></p>" * 900 + "I love it", target="zoos")["scores"] == detect("I love it", "zoos")["scores"]


def test_a_long_text_is_explained_by_passages(detect):
    text = f"{PAGE}I hate it. {PAGE}"
    explanation = detect(text, target="wind power", explain=True)["explanation"]
    assert ["hate" in each["text"] for each in explanation["passages"] if each["weight"] > 0] == [True]
    assert max(explanation["words"], key=lambda each: each["weight"])["word"] == "hate"
    assert "Passages" in str(explanation)
