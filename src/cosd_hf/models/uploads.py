"""Putting a model on the Hub, in place of the one that was there."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from huggingface_hub import CommitInfo, HfApi, ModelCard

from .errors import StanceError

CARD_FILE = "README.md"
MODEL_NAME_PLACEHOLDER = "path/to/this/model"  # In a card's snippet until the model has a repo.
UNSTATED_LICENCE = "other"  # Only its owner can license a model.
# What an earlier model may have left, which would stay published or be loaded with the new one.
_REPLACED = [
    *("model.safetensors", "model.safetensors.index.json", "model-*-of-*.safetensors", "model.onnx", "model.onnx.data"),
    *("lda.safetensors", "lda_vocabulary.json", "configuration_dan.py", "modeling_dan.py", "linear.py"),
    *("views.py", "pooled_views.py"),
    *("vocab.txt", "vocab.json", "merges.txt", "spm.model", "added_tokens.json", "special_tokens_map.json"),
]
_PLAIN_CARD = f"""---
library_name: transformers
tags:
- stance-detection
---
A stance model saved by cosd_hf.

```python
from transformers import pipeline

detect = pipeline("stance-detection", model="{MODEL_NAME_PLACEHOLDER}", trust_remote_code=True)
print(detect("Turbines ruin the coast.", target="wind power"))
```
"""
# What Inference Endpoints needs. It is no module of ours, so that the repo's owner can change it and break nothing.
_ENDPOINT_FILES = {
    "handler.py": '''"""For Inference Endpoints: {"inputs": TEXTS, "parameters": {"target": "wind power"}}."""

from transformers import pipeline


class EndpointHandler:
    def __init__(self, path="."):
        self.detect = pipeline("stance-detection", model=str(path), trust_remote_code=True)

    def __call__(self, data):
        results = self.detect(data["inputs"], **(data.get("parameters") or {}))
        return results if isinstance(results, list) else [results]
''',
    "requirements.txt": "torch\ntransformers>=5.10,<6\n",
}


def upload(
    save: Callable[[Path], None],
    repo_id: str,
    *,
    private: bool | None = None,
    token: bool | str | None = None,
    revision: str | None = None,
    create_pr: bool = False,
    commit_message: str | None = None,
    commit_description: str | None = None,
    tags: list[str] | None = None,
    license: str | None = None,
    language: str | list[str] | None = None,
) -> CommitInfo:
    """Upload what `save` writes. A repo that exists keeps its visibility, its handler and its requirements.

    Args:
        license, language: In place of the card's own, as the Hub spells them: `"mit"`, `["de", "fr"]`.
    """
    api = HfApi(token=token)
    repo_id = api.create_repo(repo_id, private=private is not False, exist_ok=True).repo_id
    if private and not api.model_info(repo_id).private:
        raise StanceError(
            f"{repo_id} exists and is public, so nothing was uploaded. Name a new repo, or make this one private in "
            "its settings."
        )
    if revision and not revision.startswith("refs/pr") and not create_pr:
        api.create_branch(repo_id, branch=revision, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        save(Path(folder))
        path = Path(folder) / CARD_FILE
        text = path.read_text("utf-8") if path.exists() else _PLAIN_CARD
        card = ModelCard(re.sub('(?<="stance-detection", model=")[^"]*', repo_id, text))
        card.data["tags"] = list(dict.fromkeys([*(card.data.get("tags") or []), *(tags or [])]))
        card.data["license"] = license or card.data.get("license") or UNSTATED_LICENCE
        card.data["language"] = language or card.data.get("language")
        card.save(path)
        for name in _ENDPOINT_FILES.keys() - set(api.list_repo_files(repo_id, revision=revision)):
            (Path(folder) / name).write_text(_ENDPOINT_FILES[name], "utf-8")
        return api.upload_folder(
            repo_id=repo_id,
            folder_path=folder,
            revision=revision,
            create_pr=create_pr,
            commit_message=commit_message or "Upload stance model",
            commit_description=commit_description,
            delete_patterns=_REPLACED,
        )
