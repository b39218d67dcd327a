"""Uploads and downloads through the real huggingface_hub client, against a stand-in Hub."""

import json
import re
import shutil

import numpy as np
import pytest
from helpers import make_posts, python, scores_of
from huggingface_hub import ModelCard
from stand_in_hub import TOKEN, StandInHub
from transformers import pipeline

POSTS = make_posts(9, ["wind power", "night trains", "zoos"], seed=7)
PUSH = """
import sys
import cosd_hf
from cosd_hf.cli.main import main
from transformers import AutoModel, pipeline
folder, token, earlier = sys.argv[1:]
model = AutoModel.from_pretrained(folder)
assert main(["push", folder, "org/refused", "--token", "wrong"]) == 1
assert main(["push", folder, "org/command", "--token", token]) == 0
assert main(["push", earlier, "org/model", "--token", token, "--public"]) == 0
assert main(["push", folder, "org/model", "--token", token, "--private"]) == 1
model.push_to_hub("org/model", token=token, tags=["extra"])
model.push_to_hub("org/shards", token=token)
model.push_to_hub("org/shards", token=token, max_shard_size="20KB")
pipeline("stance-detection", model=folder).push_to_hub("org/pipe", token=token, revision="second", private=False)
model.save_pretrained(folder, push_to_hub=True, repo_id="org/saved", token=token)
"""
LOAD = """
import json, sys, torch
remote, token, scratch, posts = sys.argv[1] == "remote", sys.argv[2], sys.argv[3], json.loads(sys.argv[4])
sys.modules["gensim"] = None
if remote:
    sys.modules.update(dict.fromkeys("cosd_hf datasets evaluate peft onnxruntime chardet".split()))
else:
    import cosd_hf
from transformers import AutoModel, AutoModelForSequenceClassification, pipeline
trust = {"trust_remote_code": True} if remote else {}
def detect(model, **options):
    pipe = pipeline("stance-detection", model=model, **trust, **options)
    assert type(pipe.model).__module__.startswith("transformers_modules" if remote else "cosd_hf")
    return pipe(posts)
def run(auto):
    model = auto.from_pretrained("org/model", **trust)
    rows = model(**model.collate(posts)).logits.softmax(1).tolist()
    return [{"scores": {model.config.id2label[i]: p for i, p in enumerate(row)}} for row in rows]
pipe = pipeline("stance-detection", model="org/model", **trust)
assert pipe(posts[0], explain=True)["explanation"]["words"]
pipe.save_pretrained(scratch)
print(json.dumps({
    "pipeline": detect("org/model"),
    "branch": detect("org/pipe", revision="second"),
    "private": detect("org/command", token=token),
    "shards": detect("org/shards", token=token),
    "saved again": detect(scratch),
    "half": detect("org/model", dtype=torch.float16),
    "auto": run(AutoModel),
    "classification": run(AutoModelForSequenceClassification),
}))
"""


@pytest.fixture(scope="module")
def hub(folder, cosd_folder, dan_folder, tmp_path_factory):
    hub, home = StandInHub(), tmp_path_factory.mktemp("pusher")
    copy = shutil.copytree(folder, home / "model")
    (copy / "my_posts.csv").write_text("private")
    python("-c", PUSH, copy, TOKEN, cosd_folder if folder == dan_folder else dan_folder, env=hub.environment(home))
    yield hub
    hub.shutdown()


def test_every_way_uploads_the_whole_model_and_nothing_else(hub, folder):
    assert {name: repo["private"] for name, repo in hub.repos.items()} == {
        "org/command": True,
        "org/model": False,
        "org/pipe": False,
        "org/saved": True,
        "org/shards": True,
    }
    assert hub.repos["org/pipe"]["branches"]["main"] == {}
    assert "model.safetensors" not in hub.repos["org/shards"]["branches"]["main"]
    for name in hub.repos.keys() - {"org/shards"}:  # "org/model" held the other kind of model before.
        files = hub.repos[name]["branches"]["second" if name == "org/pipe" else "main"]
        assert set(files) == {path.name for path in folder.iterdir()} - {"cosd_files.json"}
        assert files["model.safetensors"] == (folder / "model.safetensors").read_bytes()
        assert f'model="{name}"' in files["README.md"].decode()
        assert not any(str(folder.parents[1]).encode() in content for content in files.values())
    assert "extra" in ModelCard(hub.repos["org/model"]["branches"]["main"]["README.md"].decode()).data.tags


@pytest.mark.parametrize("how", ["package", "remote"])
def test_a_fresh_process_gets_the_original_scores_online_and_offline(hub, folder, tmp_path, how):
    expected = scores_of(pipeline("stance-detection", model=str(folder))(POSTS))
    card = hub.repos["org/model"]["branches"]["main"]["README.md"].decode()
    script = LOAD + "sys.stdout = sys.stderr\n" + re.search(r"```python\n(.*?)```", card, re.DOTALL)[1]
    for offline in ("0", "1"):
        env = {**hub.environment(tmp_path), "HF_HUB_OFFLINE": offline}
        done = python("-c", script, how, TOKEN, tmp_path / "again", json.dumps(POSTS), env=env)
        assert "'label':" in done.stderr  # The card's snippet ran.
        for way, results in json.loads(done.stdout).items():
            np.testing.assert_allclose(scores_of(results), expected, atol=0.02 if way == "half" else 1e-5, err_msg=way)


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
    python("-m", "pip", "install", "--no-compile", "--target", tmp_path / "old", f"transformers=={OLDEST_TRANSFORMERS}")
    env = {"PYTHONPATH": str(tmp_path / "old"), "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    version, *results = json.loads(
        python("-c", ON_THE_OLDEST, json.dumps(POSTS), cosd_folder, dan_folder, env=env).stdout
    )
    assert version == OLDEST_TRANSFORMERS
    for folder, own in zip((cosd_folder, dan_folder), results, strict=True):
        expected = scores_of(pipeline("stance-detection", model=str(folder))(POSTS))
        np.testing.assert_allclose(scores_of(own), expected, atol=1e-5)
