"""Every way to load a pushed model. As a script, it does so in a process that cannot import this package."""

import json
import re
import runpy
import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

if __name__ == "__main__":
    sys.modules.update(dict.fromkeys(["cosd_hf", "gensim", "datasets", "evaluate", "peft", "onnxruntime", "chardet"]))

import torch
from huggingface_hub import constants, snapshot_download
from transformers import AutoModel, AutoModelForSequenceClassification, pipeline


def results_by_way(org, posts, token, scratch, remote):
    trust, name = {"trust_remote_code": True} if remote else {}, f"{org}/model"

    def load(model, **options):
        detect = pipeline("stance-detection", model=model, **trust, **options)
        assert type(detect.model).__module__.startswith("transformers_modules" if remote else "cosd_hf")
        return detect

    def run(auto):
        model = auto.from_pretrained(name, **trust)
        rows = model(**model.collate(posts)).logits.softmax(1).tolist()
        return [{"scores": {model.config.id2label[i]: p for i, p in enumerate(row)}} for row in rows]

    detect = load(name)
    assert detect(posts[0], explain=True)["explanation"]["words"]
    detect.save_pretrained(scratch)
    repo = Path(snapshot_download(name))
    with redirect_stdout(StringIO()) as printed:
        exec(re.search(r"```python\n(.*?)```", (repo / "README.md").read_text("utf-8"), re.DOTALL)[1], {})
    assert "'label':" in printed.getvalue()
    handler = runpy.run_path(repo / "handler.py")["EndpointHandler"](str(repo))
    one = {"inputs": posts[0]["text"], "parameters": {"target": posts[0]["target"]}}
    return {
        "pipeline": detect(posts),
        "branch": load(f"{org}/pipe", revision="second")(posts),
        "private": load(f"{org}/command", token=token)(posts),
        "shards": load(f"{org}/shards", token=token)(posts),
        "saved again": load(scratch)(posts),
        "half": load(name, dtype=torch.float16)(posts),
        "auto": run(AutoModel),
        "classification": run(AutoModelForSequenceClassification),
        "handler": json.loads(json.dumps(handler(one) + handler({"inputs": posts[1:]}))),
    }


def online_and_offline(orgs, posts, token, scratch, remote):
    found = {org: {} for org in orgs}
    for offline in (False, True):
        constants.HF_HUB_OFFLINE = offline
        for org in orgs:
            ways = results_by_way(org, posts, token, f"{scratch}/{org}", remote)
            found[org] |= {f"{way}{', offline' * offline}": results for way, results in ways.items()}
    return found


if __name__ == "__main__":
    print(json.dumps(online_and_offline(*json.loads(sys.argv[1]), remote=True)))
