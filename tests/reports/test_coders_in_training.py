"""Files with several coders' labels, in `train`, `evaluate` and `--examples`."""

import json
import logging

import pytest
from helpers import FAST, STANCES, make_posts, write_csv

import cosd_hf
from cosd_hf import StanceError
from cosd_hf.data.votes import read_votes
from cosd_hf.labeling.options import read_options
from cosd_hf.training.data import TrainingData
from cosd_hf.training.privacy import common_targets

POSTS = make_posts(60, ["wind power"])
# The third coder differs on every fourth post.
WIDE = [
    {"text": row["text"], "target": row["target"], "a": row["label"], "b": row["label"], "c": third}
    for index, row in enumerate(POSTS)
    for third in [row["label"] if index % 4 else STANCES[(index + 1) % 3]]
]
LONG = [{"text": row["text"], "target": row["target"], "who": who, "stance": row[who]} for row in WIDE for who in "abc"]


def read(rows, validation=None, **options):
    return TrainingData.read(rows, validation, read_options(**options), seed=0)


@pytest.mark.parametrize(
    ("rows", "options"), [(WIDE, {"coders": "a,b,c"}), (LONG, {"coder_column": "who"}), (LONG, {})]
)
def test_a_posts_votes_stay_together(rows, options, caplog):
    with caplog.at_level(logging.WARNING):
        data = read(rows, **options)
    held = {each.text for each in data.validation}
    assert len(held) == len(data.validation) == 15
    votes = [(row["text"], STANCES.index(row["stance"])) for row in LONG if row["text"] not in held]
    assert sorted((each.text, each.label) for each in data.training) == sorted(votes)
    assert "15 of the 60 posts conflict" in caplog.text


def test_votes_are_not_different_posts():
    assert common_targets(read_votes(WIDE[:2], read_options(coders="a,b,c"))[0]) == []


def test_coders_files_mix_with_others():
    data = read([WIDE[:20], WIDE[20:40]], POSTS[40:], coders="c,b,a")
    assert (len(data.training), len(data.validation)) == (120, 20)
    assert data.hashes == read([WIDE[:20], WIDE[20:40]], coders="a,b,c").hashes
    assert read(LONG, coder_column="who").hashes == read(LONG).hashes


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [(WIDE, {}, "--coders"), (WIDE, {"coders": "a,d"}, "no column 'd'"), (POSTS, {"coders": "a,b"}, "no coders")],
)
def test_mistakes_are_named(rows, options, message):
    with pytest.raises(StanceError, match=message):
        read(rows, **options)
    with pytest.raises(StanceError, match=message):
        cosd_hf.evaluate(rows, predictions=[{"prediction": "none"}] * 60, **options)


def test_contexts_wordings_and_label_maps_survive():
    rows = [
        {"text": "Yes", "context": context, "coder": who, "stance": label}
        for who in "ab"
        for context, label in (("Build it", "+"), ("Stop it", "x"))
    ]
    layout = read_options(target={"wind": "more wind farms"}, coders="a,b", labels="+=favor,x=against")
    assert [(each.context, each.label, each.target, each.name) for each in read_votes(rows, layout)[0]] == [
        (*own, "more wind farms", "wind") for own in [("Build it", 0)] * 2 + [("Stop it", 1)] * 2
    ]


def test_the_majority_is_scored_in_either_layout(cosd, tmp_path):
    def scores(rows, *flags):
        thirds = {row["text"]: row["c"] for row in WIDE}
        path = write_csv(tmp_path / "a.csv", [{**row, "prediction": thirds[row["text"]]} for row in rows])
        report = ["--report", tmp_path / "r.html", "--overwrite"]
        result = json.loads(cosd("evaluate", path, "--predictions", path, "--json", *report, *flags))
        return result, (tmp_path / "r.html").read_text()

    wide, page = scores(WIDE, "--coders", "a,b,c")
    assert wide["accuracy"] == 0.75
    assert 'the model and c</td><td class="n">60</td><td class="n">100.0%' in page
    long, page = scores(LONG, "--coder-column", "who")
    assert long == wide
    assert 'the model and c</td><td class="n">60</td><td class="n">100.0%' in page
    assert '<td class="n">13</td><td class="text">' + WIDE[4]["text"] in page  # The file's own row.
    tied, page = scores(WIDE, "--coders", "a,c")
    assert tied["accuracy"] == 1
    assert "15 posts whose coders are tied" in cosd.err
    assert "15 texts on which the coders were tied" in page
    assert all(part in page for part in ("scored only if they agreed", "the scores are optimistic"))
    assert (cosd.err.count("text from"), cosd.err.count("left out")) == (1, 1)


def test_predictions_may_be_one_for_each_post():
    predictions = [{"text": row["text"], "prediction": row["c"]} for row in WIDE]
    assert cosd_hf.evaluate(LONG, predictions=predictions, coder_column="who")["accuracy"] == 0.75
    with pytest.raises(StanceError, match="same order"):
        cosd_hf.evaluate(LONG, predictions=predictions[::-1], coder_column="who")
    with pytest.raises(StanceError, match=r"59 rows, but .* 60 posts in 180 rows"):
        cosd_hf.evaluate(LONG, predictions=predictions[1:], coder_column="who")


def test_a_model_learns_a_split_and_knows_its_coders_file(cosd, tmp_path, nli_encoder):
    def second(label):
        return "against" if label == "none" else label

    rows = [{**row, "b": second(row["a"])} for row in WIDE]
    path, folder = write_csv(tmp_path / "coded.csv", rows), tmp_path / "model"
    cosd_hf.train(path, folder, coders=["a", "b"], encoder=nli_encoder, **{**FAST, "epochs": 12})
    results = cosd_hf.load(folder)([row["text"] for row in rows if row["a"] == "none"])
    for stance in ("against", "none"):
        assert 0.3 < sum(each["scores"][stance] for each in results) / len(results) < 0.7
    flags = ["--model", folder, "--coders", "a,b"]
    assert "were used in training" in cosd("evaluate", path, *flags, fails=True)
    fresh = make_posts(9, ["wind power"], seed=3)
    mixed = write_csv(tmp_path / "mixed.csv", POSTS[:5] + fresh)
    cosd("evaluate", mixed, *flags, "--examples", path)
    assert "5 of the 14 rows were used in training" in cosd.err


def test_a_training_post_counts_in_shares_with_its_majority():
    predictions = [{"text": text, "predicted_stance": "none"} for text in (WIDE[0]["text"], "another post")]
    coded = [{"text": "another post", "stance": "none"}]
    result = cosd_hf.shares(predictions, coded=coded, examples=WIDE[:1], coders="a,b,c")
    assert [row["corrected"] for row in result.rows] == [0.5, 0, 0.5]
