"""Uploads and downloads through the real huggingface_hub client, against a stand-in Hub."""

import json
import shutil

import hub_loads
import numpy as np
import pytest
import torch
from helpers import make_posts, python, scores_of
from huggingface_hub import HfApi, ModelCard
from safetensors.torch import save_file
from stand_in_hub import TOKEN, StandInHub
from transformers import AutoModel, pipeline

import cosd_hf
from cosd_cli.main import main
from cosd_hf.general import ADAPTER_FILE, FOLDERS

POSTS = make_posts(9, ["wind power", "night trains", "zoos"], seed=7)
ENDPOINT_FILES = {"handler.py", "requirements.txt"}


def push(*arguments, token=TOKEN):
    return main(["push", *map(str, arguments), "--token", token])


def push_in_every_way(org, folder, earlier):
    model = AutoModel.from_pretrained(folder)
    assert push(folder, f"{org}/refused", token="wrong") == 1
    assert push(folder, f"{org}/command", "--license", "mit", "--language", "de", "--language", "fr") == 0
    assert push(earlier, f"{org}/model", "--public") == 0
    assert push(folder, f"{org}/model", "--private") == 1
    model.push_to_hub(f"{org}/model", token=TOKEN, tags=["extra"])
    model.push_to_hub(f"{org}/shards", token=TOKEN)
    model.push_to_hub(f"{org}/shards", token=TOKEN, max_shard_size="20KB")
    pipeline("stance-detection", model=folder).push_to_hub(f"{org}/pipe", token=TOKEN, revision="second", private=False)
    model.save_pretrained(folder, push_to_hub=True, repo_id=f"{org}/saved", token=TOKEN)


@pytest.fixture(scope="module")
def folders(cosd_folder, dan_folder):
    """Each kind of model is pushed to an organisation of its name."""
    return {"cosd": cosd_folder, "dan": dan_folder}


@pytest.fixture(scope="module")
def hub(folders, tmp_path_factory):
    hub, home = StandInHub(), tmp_path_factory.mktemp("pusher")
    with hub.in_this_process(home):
        for org, other in (("cosd", "dan"), ("dan", "cosd")):
            copy = shutil.copytree(folders[org], home / org)
            (copy / "my_posts.csv").write_text("private")
            push_in_every_way(org, str(copy), folders[other])
    yield hub
    hub.shutdown()


def files_of(hub, name, branch="main"):
    return hub.repos[name]["branches"][branch]


def card_of(hub, name):
    return ModelCard(files_of(hub, name)["README.md"].decode())


@pytest.mark.parametrize("org", ["cosd", "dan"])
def test_every_way_uploads_the_whole_model_and_nothing_else(hub, folders, org):
    folder, private = folders[org], {"command": True, "model": False, "pipe": False, "saved": True, "shards": True}
    own = {name.split("/")[1]: repo["private"] for name, repo in hub.repos.items() if name.startswith(f"{org}/")}
    assert own == private
    assert files_of(hub, f"{org}/pipe") == {}
    assert "model.safetensors" not in files_of(hub, f"{org}/shards")
    for name in private.keys() - {"shards"}:  # "model" held the other kind of model before.
        files = files_of(hub, f"{org}/{name}", "second" if name == "pipe" else "main")
        assert set(files) == {path.name for path in folder.iterdir()} - {"cosd_files.json"} | ENDPOINT_FILES
        assert files["model.safetensors"] == (folder / "model.safetensors").read_bytes()
        assert f'model="{org}/{name}"' in files["README.md"].decode()
        assert not any(str(folder.parents[1]).encode() in content for content in files.values())
    assert "extra" in card_of(hub, f"{org}/model").data.tags
    assert card_of(hub, f"{org}/model").data.license == "other"
    stated = card_of(hub, f"{org}/command").data
    assert (stated.license, stated.language) == ("mit", ["de", "fr"])


@pytest.mark.parametrize("how", ["package", "remote"])
def test_every_way_loads_the_original_scores_online_and_offline(hub, folders, tmp_path, how):
    job = [list(folders), POSTS, TOKEN, str(tmp_path / "again")]
    if how == "remote":
        found = json.loads(python(hub_loads.__file__, json.dumps(job), env=hub.environment(tmp_path)).stdout)
    else:
        with hub.in_this_process(tmp_path):
            found = hub_loads.online_and_offline(*job, remote=False)
    for org, folder in folders.items():
        expected = scores_of(pipeline("stance-detection", model=str(folder))(POSTS))
        for way, results in found[org].items():
            np.testing.assert_allclose(scores_of(results), expected, atol=0.02 if "half" in way else 1e-5, err_msg=way)


def test_a_general_model_is_pushed_whole_and_an_owners_handler_stays(hub, nli_encoder, tmp_path):
    general = shutil.copytree(FOLDERS["fast"], tmp_path / "general", ignore=shutil.ignore_patterns(ADAPTER_FILE))
    encoder = shutil.copytree(nli_encoder, tmp_path / "encoder")
    config = json.loads((general / "config.json").read_text()) | {"base_encoder": str(encoder), "base_layers": [0, 2]}
    (general / "config.json").write_text(json.dumps(config))
    save_file({"scorers.semantic.classifier.weight": torch.eye(3, 32)}, general / ADAPTER_FILE)
    with hub.in_this_process(tmp_path / "cache") as patch:
        patch.setitem(FOLDERS, "fast", general)
        expected, api = scores_of(cosd_hf.load("fast")(POSTS)), HfApi(token=TOKEN)
        api.create_repo("general/fast")
        api.upload_file(path_or_fileobj=b"mine", path_in_repo="handler.py", repo_id="general/fast")
        assert push("fast", "general/fast") == 0
        shutil.rmtree(general)
        shutil.rmtree(encoder)
        np.testing.assert_allclose(scores_of(cosd_hf.load("general/fast")(POSTS)), expected, atol=1e-5)
    assert files_of(hub, "general/fast")["handler.py"] == b"mine"
    assert card_of(hub, "general/fast").data.license == "apache-2.0"
    assert 'model="general/fast"' in card_of(hub, "general/fast").text


OLDEST_TRANSFORMERS = "5.10.4"  # docs/hub.md states it.
ON_THE_OLDEST = """
import json, sys, torch
sys.modules.update(cosd_hf=None, kernels=None, peft=None)
torch.jit.script = lambda function: function  # Its DeBERTa needs this of the torch of its time.
import transformers
pipes = [transformers.pipeline("stance-detection", model=each, trust_remote_code=True) for each in sys.argv[2:]]
print(json.dumps([transformers.__version__, *(pipe(json.loads(sys.argv[1])) for pipe in pipes)]))
"""


def test_remote_code_runs_on_the_oldest_transformers_that_we_state(tmp_path, cosd_folder, dan_folder):
    old = [f"transformers=={OLDEST_TRANSFORMERS}", "huggingface-hub==1.*", "tokenizers==0.22.*"]  # All that differs.
    python("-m", "pip", "install", "--no-compile", "--no-deps", "--target", tmp_path / "old", *old)
    env = {"PYTHONPATH": str(tmp_path / "old"), "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    version, *results = json.loads(
        python("-c", ON_THE_OLDEST, json.dumps(POSTS), cosd_folder, dan_folder, env=env).stdout
    )
    assert version == OLDEST_TRANSFORMERS
    for folder, own in zip((cosd_folder, dan_folder), results, strict=True):
        expected = scores_of(pipeline("stance-detection", model=str(folder))(POSTS))
        np.testing.assert_allclose(scores_of(own), expected, atol=1e-5)
