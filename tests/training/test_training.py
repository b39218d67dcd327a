import datasets
import numpy as np
import pytest
import torch
from helpers import FAST, assert_same_weights, make_posts, scores_of, write_csv
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel, Trainer, TrainingArguments, pipeline

import cosd_hf
from cosd_hf import StanceError
from cosd_hf.data.examples import Example
from cosd_hf.data.splits import split_off
from cosd_hf.models.scorers import Encoded
from cosd_hf.training import frozen, start, trainer
from cosd_hf.training.arguments import RunArguments
from cosd_hf.training.cosd import recipes
from cosd_hf.training.objective import Objective, Phase, group

FRESH = make_posts(60, seed=3)


def labels(model, rows=FRESH, **options):
    return [result["label"] for result in pipeline("stance-detection", model=model)(rows, **options)]


def test_it_learns_and_each_score_alone_beats_chance(cosd_folder):
    assert cosd_hf.evaluate(FRESH, model=cosd_folder)["micro_f_avg"] > 0.9
    model = AutoModel.from_pretrained(cosd_folder)
    batch = model.collate(FRESH)
    scores, _ = model.raw_scores(Encoded(model.encode(batch), batch["target_ids"], batch["topic_shares"]))
    assert (scores.argmax(2) == batch["labels"][:, None]).float().mean(0).min() > 0.7


def test_the_command_prints_the_baselines_and_the_figure_of_the_saved_model(cosd, tmp_path, coded_file, nli_encoder):
    validation = write_csv(tmp_path / "validation.csv", FRESH)
    out = cosd("train", coded_file, "--validation", validation, "--output", tmp_path / "m", "--encoder", nli_encoder)
    assert "majority class" in out
    assert "the start" in out
    saved = next(line for line in out.splitlines() if line.endswith("<- saved"))
    assert f"{100 * cosd_hf.evaluate(validation, model=tmp_path / 'm')['micro_f_avg']:.1f}" in saved
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m", "validation.csv"]


def test_the_start_is_saved_when_training_loses_to_it(tmp_path, nli_encoder):
    before = labels(nli_encoder)
    validation = [{**row, "label": label} for row, label in zip(FRESH, before, strict=True)]
    model = cosd_hf.train(make_posts(), tmp_path / "m", validation=validation, encoder=nli_encoder, **FAST)
    assert "the start was saved" in str(model.summary)
    assert labels(str(tmp_path / "m")) == before


def swapped(rows):
    return [{**row, "label": {"favor": "against", "against": "favor"}.get(row["label"], "none")} for row in rows]


def test_training_on_begins_as_the_start(general_start):
    model = cosd_hf.train(make_posts(40), start=general_start, epochs=1, learning_rate=0.0)
    assert labels(model) == labels(str(general_start))
    assert model.config.data_hashes[1:] == AutoModel.from_pretrained(general_start).config.data_hashes


def test_an_adapter_learns_what_the_start_had_wrong_and_is_merged(cosd, tmp_path, general_start):
    data = write_csv(tmp_path / "coded.csv", swapped(make_posts(240)))
    out = cosd(
        "train", data, "--from", general_start, "--epochs", 6, "--learning-rate", 0.01, "--output", tmp_path / "m"
    )
    assert "labels are not swapped" in out
    assert cosd_hf.evaluate(swapped(FRESH), model=tmp_path / "m")["micro_f_avg"] > 0.9
    before, after = (AutoModel.from_pretrained(each).encoder.state_dict() for each in (general_start, tmp_path / "m"))
    changes = {name: after[name] - before[name] for name in before}
    assert not changes["deberta.encoder.layer.0.output.dense.weight"].any()
    assert 0 < torch.linalg.matrix_rank(changes["deberta.encoder.layer.1.output.dense.weight"], atol=1e-5) <= 16


def test_keeping_the_frozen_layers_states_changes_no_weight(general_start, monkeypatch):
    passes, lower_states = [], frozen.lower_states
    monkeypatch.setattr(frozen, "lower_states", lambda *a, **k: passes.extend(k["input_ids"]) or lower_states(*a, **k))
    options = {"start": general_start, "validation": FRESH, "epochs": 2, "precision": "float32"}
    kept = cosd_hf.train(make_posts(40, seed=8), **options)
    assert len(passes) == (40 if kept.device.type == "cpu" else 0)
    monkeypatch.setattr(frozen, "_MOST_BYTES", 0)
    again = cosd_hf.train(make_posts(40, seed=8), **options)
    torch.testing.assert_close(kept.state_dict(), again.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", ["adapt", "distill"])
def test_no_learning_rate_means_the_usual_one(cosd_folder, encoder, kind):
    def run(**options):
        if kind == "adapt":
            return cosd_hf.adapt(make_posts(), FRESH, target="zoos", encoder=encoder, method="so", **options)
        return cosd_hf.distill(cosd_folder, make_posts(), encoder=encoder, epochs=1, **options)

    model = run(learning_rate=None, batch_size=None)
    assert model.summary.settings["learning_rate"] > 0
    assert_same_weights(model, run())


def test_validation_rows_that_are_training_rows_are_left_out(encoder):
    posts = make_posts()
    copies = [{**row, "text": f"RT @who: {row['text'].upper()}!"} for row in posts[:25]]
    model = cosd_hf.train(posts, validation=copies + FRESH[:30], encoder=encoder, epochs=1)
    assert model.summary.scored_on == "30 validation rows"
    with pytest.raises(StanceError, match="Every validation row is also a training row"):
        cosd_hf.train(posts, validation=copies, encoder=encoder)


@pytest.mark.parametrize("command", ["train", "adapt"])
def test_model_in_place_of_encoder_gets_a_hint(cosd, capfd, command):
    with pytest.raises(SystemExit):
        cosd(command, "--model", "bert")
    assert "use --from or --encoder" in capfd.readouterr().err


def test_a_start_goes_with_neither_an_encoder_nor_a_recipe_that_has_one():
    for options in ({"encoder": "bert"}, {"recipe": "paper"}):
        with pytest.raises(StanceError, match="--from"):
            cosd_hf.train(FRESH, start="fast", **options)


def test_a_seed_repeats_and_another_differs(encoder):
    first, again, other = (cosd_hf.train(make_posts(), encoder=encoder, epochs=1, seed=seed) for seed in (1, 1, 2))
    assert_same_weights(first, again)
    assert not torch.equal(*(each.scorers["semantic"].classifier.weight for each in (first, other)))


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize(
    "posts",
    [
        make_posts(120, stances=["favor", "against"]),
        make_posts(90, ["wind power"]),
        [*make_posts(100, stances=["favor", "against"]), {"text": "lunch", "target": "wind power", "label": "none"}],
        [*make_posts(100), *make_posts(5, ["zoos"]), {"text": "🙂", "target": "wind power", "label": "none"}],
        make_posts(4),
    ],
    ids=["two classes", "one target", "one none", "rare target and no known word", "four rows"],
)
def test_awkward_data_trains_and_predicts(tmp_path, encoder, posts, recipe):
    cosd_hf.train(datasets.Dataset.from_list(posts), tmp_path / "m", encoder=encoder, epochs=1, recipe=recipe)
    results = pipeline("stance-detection", model=str(tmp_path / "m"))([*FRESH, {"text": "¿?", "target": "zoos"}])
    scores = scores_of(results)
    np.testing.assert_allclose(scores.sum(1), 1, atol=1e-5)
    assert results[-1]["unseen_target"]
    assert (scores[:, 2] == 0).all() == all(post["label"] != "none" for post in posts)


def test_thousands_of_targets_with_a_few_rows_each(encoder):
    posts = [{**row, "target": f"topic {i // 2}"} for i, row in enumerate(make_posts(4000))]
    model = cosd_hf.train(posts, encoder=encoder, epochs=3, batch_size=64, learning_rate=3e-3)
    assert len(model.summary.label_counts) > 1900
    assert list(model.scorers) == ["semantic"]
    assert cosd_hf.evaluate(FRESH, model=model)["micro_f_avg"] > 0.8


def test_a_model_of_one_target_needs_none_named(encoder):
    model = cosd_hf.train([{"text": r["text"], "label": r["label"]} for r in FRESH], encoder=encoder, target="zoos")
    assert pipeline("stance-detection", model=model)("love")["target"] == "zoos"


@pytest.mark.parametrize("recipe", recipes.RECIPES)
def test_every_recipe_learns(nli_encoder, recipe):
    options = {"epochs": 25, "learning_rate": 3e-3} if recipe == "paper" else FAST
    model = cosd_hf.train(make_posts(240), encoder=nli_encoder, recipe=recipe, **options)
    assert cosd_hf.evaluate(FRESH, model=model)["accuracy"] > 0.8  # A third by chance.


def test_the_best_epoch_is_kept():
    class Climb(Objective):
        name, epochs, after_epoch = "climb", 3, []

        def __init__(self):
            super().__init__()
            self.height = torch.nn.Parameter(torch.zeros(()))

        def phases(self):
            return [Phase("up", [group([self.height], 1.0)], decay=False)]

        def batches(self, random):
            return [np.arange(1)]

        def forward(self, rows, batch, phase):
            return -self.height

        def validate(self):
            return -abs(self.height.item() - 2)

    climb = Climb()
    trainer.Trainer(RunArguments()).fit(climb)
    assert climb.height.item() == pytest.approx(2)


@given(
    st.lists(st.tuples(st.integers(0, 25), st.integers(0, 2), st.booleans()), min_size=2, max_size=80),
    st.integers(0, 9),
)
def test_a_split_keeps_copies_together_and_every_stance_in_training(rows, seed):
    def text(post, retweet):
        return f"RT @who: Post {'x' * (post + 2)}! https://t.co/{post}" if retweet else f"post {'x' * (post + 2)}"

    examples = [Example(text(post, retweet), "t", label, row) for row, (post, label, retweet) in enumerate(rows)]
    training, held = split_off(examples, len(rows) // 3, seed)
    assert sorted(training + held, key=lambda each: each.row) == examples
    assert not {rows[each.row][0] for each in training} & {rows[each.row][0] for each in held}
    assert {each.label for each in training} == {each.label for each in examples}


def test_rows_marked_test_change_nothing(encoder):
    posts = [{**row, "set": "val" if index % 7 == 0 else "train"} for index, row in enumerate(make_posts())]
    tests = [{**row, "set": "test", "target": "zoos"} for row in FRESH]
    with_tests, without = (cosd_hf.train(rows, encoder=encoder, epochs=1) for rows in (posts + tests, posts))
    assert_same_weights(with_tests, without)
    assert with_tests.summary.scored_on == "26 validation rows"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "in.csv is empty"),
        ("text,target,label\n", "no row with both a text and a label"),
        (
            "words,target,label\na,b,favor\n",
            "no text column among 'words', 'target', 'label'. Name it with --text-column",
        ),
        ("text,label\na,favor\n", "or give all rows one with --target"),
        ("text,target,label\na,b,favor\nc,,against\n", "in.csv, line 3: 'c' has no target"),
        ("text,target,label\na,b,favor\nc,b,maybe\n", "line 3: unknown stance 'maybe'. Expected favor"),
        ("text,target,label\na,b,0\n", "--labels=0=CLASS"),
        ("text,target,label\na,b,favor\nc,b,favor\n", "two stances or more"),
        ("text,target,label,set\na,b,favor,test\n", "marks no row as train"),
    ],
)
def test_mistakes_are_named_before_any_model_is_loaded(cosd, tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(start.Start, "load", lambda *_: pytest.fail("an encoder was loaded"))
    (tmp_path / "in.csv").write_text(content)
    assert message in cosd("train", tmp_path / "in.csv", "--output", tmp_path / "m", fails=True)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_nothing_is_overwritten_unasked(tmp_path, encoder):
    options = {"encoder": encoder, "epochs": 1}
    cosd_hf.train(FRESH, tmp_path / "m", **options)
    with pytest.raises(StanceError, match="--overwrite"):
        cosd_hf.train(FRESH, tmp_path / "m", **options)
    cosd_hf.train(make_posts(20, ["zoos"]), tmp_path / "m", overwrite=True, **options)
    assert AutoModel.from_pretrained(tmp_path / "m").config.targets == ["zoos"]
    with pytest.raises(StanceError, match="is not a model"):
        cosd_hf.train(FRESH, tmp_path, overwrite=True, **options)
    with pytest.raises(StanceError, match="holds an input"):
        cosd_hf.train(write_csv(tmp_path / "m" / "data.csv", FRESH), tmp_path / "m", overwrite=True, **options)


def test_the_stock_trainer_lowers_the_loss_and_saves_a_whole_model(tmp_path, folder):
    model = AutoModel.from_pretrained(folder)
    rows = datasets.Dataset.from_list([{**row, "label": "none"} for row in FRESH])
    arguments = TrainingArguments(tmp_path, learning_rate=3e-3, remove_unused_columns=False, use_cpu=True)
    stock = Trainer(model, arguments, model.collate, rows, rows)
    before = stock.evaluate()["eval_loss"]
    stock.train()
    assert stock.evaluate()["eval_loss"] < before
    assert stock.predict(rows).predictions.shape == (60, 3)
    stock.save_model(tmp_path / "saved")
    assert labels(str(tmp_path / "saved")) == labels(model)
