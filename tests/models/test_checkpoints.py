import json
import shutil

import pytest
import torch
from helpers import make_posts, write_csv, zero_second_half
from huggingface_hub import ModelCard
from safetensors.torch import load_file, save_file
from transformers import AutoModel

import cosd_hf
from cosd_hf import CheckpointError
from cosd_hf.export.card import write_card
from cosd_hf.export.language import main_language


def edit_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps({**json.loads((folder / "config.json").read_text()), **changes}))


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def drop_weight(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["scorers.topic.nodes"]
    save_file({name: each.clone() for name, each in weights.items()}, folder / "model.safetensors")
    edit_config(folder, weight_checksums=None)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "lda.safetensors").unlink(), "lda.safetensors is missing"),
        (lambda f: halve(f / "lda.safetensors"), "lda.safetensors is damaged"),
        (lambda f: (f / "lda_vocabulary.json").write_text('[["a"], ["b"]]'), "belongs to another model"),
        (lambda f: halve(f / "model.safetensors"), "weights are damaged"),
        (lambda f: zero_second_half(f / "model.safetensors"), "weights are damaged"),
        (lambda f: (f / "tokenizer.json").unlink(), "tokenizer files"),
        (lambda f: [path.unlink() for path in f.glob("tokenizer*")], "tokenizer files"),
        (drop_weight, "do not fit config.json .scorers.topic.nodes"),
        (lambda f: edit_config(f, num_topics=4), "do not fit config.json"),
        (lambda f: edit_config(f, asset_hashes={}), "LDA topics were not saved"),
        (lambda f: edit_config(f, format_version=3), "Upgrade cosd_hf"),
    ],
)
def test_a_damaged_checkpoint_is_a_clear_error(tmp_path, cosd_folder, damage, message):
    copy = shutil.copytree(cosd_folder, tmp_path / "copy")
    damage(copy)
    with pytest.raises(CheckpointError, match=message):
        AutoModel.from_pretrained(copy)


def test_a_bare_encoder_is_not_loaded_with_random_parts(encoder):
    for model in (cosd_hf.CoSDForStanceDetection, cosd_hf.DANForDomainAdaptation):
        with pytest.raises(CheckpointError, match="from_encoder"):
            model.from_pretrained(encoder)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: [path.unlink() for path in f.glob("tokenizer*")], "tokenizer files"),
        (lambda f: zero_second_half(f / "model.safetensors"), "weights are damaged"),
        (lambda f: halve(f / "model.safetensors"), "weights are damaged"),
        (lambda f: edit_config(f, num_hidden_layers=4), "weights are missing"),
    ],
)
def test_a_damaged_encoder_is_refused(tmp_path, nli_encoder, damage, message):
    damage(copy := shutil.copytree(nli_encoder, tmp_path / "copy"))
    with pytest.raises(CheckpointError, match=message):
        cosd_hf.load(copy)


def test_saving_in_shards_over_a_model_leaves_no_old_weights(tmp_path, cosd_folder):
    copy = shutil.copytree(cosd_folder, tmp_path / "copy")
    model = AutoModel.from_pretrained(cosd_folder)
    for size in ("20KB", "1GB"):
        model.score_weights += 1
        model.save_pretrained(copy, max_shard_size=size)
        assert torch.equal(AutoModel.from_pretrained(copy).score_weights, model.score_weights)


def test_no_pickle_and_no_training_state(folder):
    assert ModelCard.load(folder / "README.md").data.eval_results
    assert {path.suffix for path in folder.iterdir()} == {".json", ".safetensors", ".py", ".md"}
    assert not [key for key in load_file(folder / "model.safetensors") if "text_nodes" in key or "examiner" in key]


@pytest.mark.parametrize("kind", ["default", "paper", "dan", "student"])
def test_no_training_text_or_path_leaks(tmp_path, nli_encoder, cosd_folder, kind):
    posts = make_posts(72)
    for post in posts[:24]:  # However common, a handle or a link is no word.
        post["text"] += " @quokkahandle https://quokkasite.example/quokkapage quokka@quokkamail.org"
    posts[50]["text"] += " quokkamarker"
    posts += [{**posts[50], "text": f"RT @user{index}: {posts[50]['text']}"} for index in range(5)]
    data, options = (
        write_csv(tmp_path / "quokkafile.csv", posts),
        {"encoder": nli_encoder, "epochs": 1, "precision": "float32"},
    )
    if kind == "dan":
        cosd_hf.adapt(data, data, tmp_path / "m", target="zoos", method="d-so", **options)
    elif kind == "student":
        cosd_hf.distill(cosd_folder, data, tmp_path / "m", **options)
    else:
        cosd_hf.train(
            data, tmp_path / "m", validation=make_posts(12, seed=1), recipe=kind, learning_rate=3e-3, **options
        )
        assert "brilliant" in (tmp_path / "m" / "lda_vocabulary.json").read_text()
    for path in (tmp_path / "m").iterdir():
        assert b"quokka" not in path.read_bytes(), path.name
        assert str(tmp_path.parent).encode() not in path.read_bytes(), path.name


def test_each_neighbour_is_a_mean_of_three_or_more_posts_with_its_label(cosd_folder):
    model, posts = AutoModel.from_pretrained(cosd_folder), make_posts()
    neighbours = model.scorers["neighbours"]
    features = torch.nn.functional.normalize(model.encode(model.collate(posts))[:, 0], dim=1)
    for index, vector in enumerate(neighbours.vectors):
        rows = (neighbours.group_of_row == index).nonzero()[:, 0].tolist()
        assert len({posts[row]["text"] for row in rows}) >= 3
        expected = (
            model.config.fitted_targets[neighbours.targets[index]],
            model.config.id2label[int(neighbours.labels[index])],
        )
        assert {(posts[row]["target"], posts[row]["label"]) for row in rows} == {expected}
        assert torch.cosine_similarity(features[rows].mean(0), vector, dim=0) > 0.99


def test_the_card_has_metadata_and_keeps_a_target_as_text(encoder):
    target = "<script>x</script> | [a]"
    model = cosd_hf.train(make_posts(40, [target]), encoder=encoder, epochs=1, seed=7)
    card = ModelCard(model.card)
    assert "stance-detection" in card.data.tags
    assert card.data.eval_results[0].metric_value == round(100 * model.summary.scores["trained"]["micro_f_avg"], 1)
    assert card.data.license == "other"
    assert ModelCard(write_card(model.config, model.summary, ["Wir sind alle dafür."])).data.language == "de"
    assert "| seed | 7 |" in card.text
    assert model.config.data_hashes[0] in card.text
    outside_the_snippet = "".join(card.text.split("```")[::2])
    assert "<script" not in outside_the_snippet
    assert "[a]" not in outside_the_snippet


def test_a_cards_language_is_that_of_the_stop_words():
    assert main_language(["Wir sind alle dafür, und das ist auch gut so.", "Windräder sind nicht schön."]) == "de"
    assert main_language(["We are all for it, and so is the town."]) == "en"
    assert main_language(["quokka"]) is None


def test_whoever_may_read_the_config_may_read_the_weights(folder):
    assert (folder / "model.safetensors").stat().st_mode == (folder / "config.json").stat().st_mode
