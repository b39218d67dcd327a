"""Saving, loading and uploading a stance model whole: weights, tokenizer, assets, code and card."""

import hashlib
import re
import tempfile
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, ModelCard
from safetensors import SafetensorError
from transformers import AutoTokenizer, PreTrainedModel
from transformers.utils import cached_file

from .encoders import hub_options
from .errors import CheckpointError

CARD_FILE = "README.md"
MODEL_NAME_PLACEHOLDER = "path/to/this/model"  # In a card's snippet until the model has a repo.
_COPY_AGAIN = "Copy or download the whole model again."


class WholeCheckpoint(PreTrainedModel):
    """A model that carries its tokenizer, its card and the files that `asset_files` names."""

    _auto_class = "AutoModel"  # Makes every save copy the code.
    tokenizer: Any = None
    card: str | None = None

    def asset_files(self) -> dict[str, bytes]:
        return {}

    def load_assets(self, files: dict[str, bytes]) -> None:
        """Takes what `asset_files` gave."""

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | Path, *args: Any, **kwargs: Any) -> Any:
        name, where = pretrained_model_name_or_path, hub_options(kwargs)
        found = getattr(kwargs.get("config"), "model_type", None)
        found = found or cls.config_class.get_config_dict(name, **where)[0].get("model_type")
        if found != cls.config_class.model_type:
            raise CheckpointError(
                f"{name} holds a model of type {found!r}, not {cls.config_class.model_type!r}. Load a saved model "
                f"with AutoModel.from_pretrained, or start a new one with {cls.__name__}.from_encoder."
            )
        wants_info = kwargs.pop("output_loading_info", False)
        kwargs["ignore_mismatched_sizes"] = True  # Refused below, with a clearer message.
        try:
            model, info = super().from_pretrained(name, *args, output_loading_info=True, **kwargs)
        except SafetensorError as error:
            raise CheckpointError(f"{name}: the weights are damaged ({error}). {_COPY_AGAIN}") from error
        wrong = sorted([*info["missing_keys"], *info["unexpected_keys"], *(key[0] for key in info["mismatched_keys"])])
        if wrong:
            raise CheckpointError(f"{name}: the weights do not fit config.json ({', '.join(wrong[:3])}). {_COPY_AGAIN}")
        hashes = model.config.asset_hashes or {}
        model.load_assets({file: _read_asset(name, file, digest, where) for file, digest in hashes.items()})
        if model.config.tokenizer_check:
            model.tokenizer = _read_tokenizer(name, model.config, where)
        card = cached_file(name, CARD_FILE, _raise_exceptions_for_missing_entries=False, **where)
        model.card = Path(card).read_text(encoding="utf-8", errors="replace") if card else None
        return (model, info) if wants_info else model

    def save_pretrained(self, save_directory: str | Path, is_main_process: bool = True, **kwargs: Any) -> None:
        folder = Path(save_directory)
        push = kwargs.pop("push_to_hub", False)
        repo_id = kwargs.pop("repo_id", None) or folder.name
        names = ("private", "token", "revision", "create_pr", "commit_message", "commit_description")
        upload = {name: kwargs.pop(name) for name in names if name in kwargs}
        folder.mkdir(parents=True, exist_ok=True)
        files = self.asset_files()
        self.config.asset_hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        self.config.tokenizer_check = _tokenizer_check(self.tokenizer) if self.tokenizer is not None else []
        super().save_pretrained(folder, is_main_process=is_main_process, **kwargs)
        if not self.should_save_on_this_rank(is_main_process):
            return
        if self.card is not None:
            files[CARD_FILE] = self.card.encode()
        for name, content in files.items():
            (folder / name).write_bytes(content)
        if self.tokenizer is not None:
            _write_tokenizer(self.tokenizer, folder)
        if push:
            self.push_to_hub(repo_id, **upload)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = None,
        token: bool | str | None = None,
        revision: str | None = None,
        create_pr: bool = False,
        commit_message: str | None = None,
        commit_description: str | None = None,
        max_shard_size: int | str = "50GB",
        tags: list[str] | None = None,
    ) -> Any:
        """Upload in one commit. It is made from a fresh save, so nothing else in a model's folder can go with it."""
        api = HfApi(token=token)
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        if revision and not revision.startswith("refs/pr") and not create_pr:
            api.create_branch(repo_id, branch=revision, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            self.save_pretrained(folder, max_shard_size=max_shard_size)
            card = ModelCard(re.sub('(?<="stance-detection", model=")[^"]*', repo_id, self.card or _PLAIN_CARD))
            card.data["tags"] = list(dict.fromkeys([*(card.data.get("tags") or []), *(tags or [])]))
            card.save(Path(folder) / CARD_FILE)
            return api.upload_folder(
                repo_id=repo_id,
                folder_path=folder,
                revision=revision,
                create_pr=create_pr,
                commit_message=commit_message or "Upload stance model",
                commit_description=commit_description,
            )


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


def _read_asset(name: str | Path, file: str, digest: str, where: dict[str, Any]) -> bytes:
    path = cached_file(name, file, _raise_exceptions_for_missing_entries=False, **where)
    if path is None:
        raise CheckpointError(f"{name}: {file} is missing. {_COPY_AGAIN}")
    content = Path(path).read_bytes()
    if hashlib.sha256(content).hexdigest() != digest:
        raise CheckpointError(f"{name}: {file} is damaged or belongs to another model. {_COPY_AGAIN}")
    return content


def _tokenizer_check(tokenizer: Any) -> list[int]:
    return [len(tokenizer), *tokenizer("The author is in favor of it.", add_special_tokens=False)["input_ids"]]


def _read_tokenizer(name: str | Path, config: Any, where: dict[str, Any]) -> Any:
    problem = f"{name}: the tokenizer files are missing, damaged or belong to another model. {_COPY_AGAIN}"
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, config=config.encoder_config, **where)
    except Exception as error:  # The tokenizers library raises plain exceptions.
        raise CheckpointError(problem) from error
    # Without its files, transformers quietly builds an empty tokenizer.
    if _tokenizer_check(tokenizer) != list(config.tokenizer_check):
        raise CheckpointError(problem)
    return tokenizer


def _write_tokenizer(tokenizer: Any, folder: Path) -> None:
    for key, value in list(tokenizer.init_kwargs.items()):
        if isinstance(value, str | Path) and Path(value).is_absolute():  # Where its files once lay.
            del tokenizer.init_kwargs[key]
    tokenizer.save_pretrained(folder)
