"""Putting a model into a folder that may also hold files of the user's."""

import hashlib
import json
import logging
import re
import shutil
from pathlib import Path

from xxhash import xxh3_128

from ..models.errors import StanceError
from ..outputs import read_object, unused_beside

logger = logging.getLogger(__name__)
MANIFEST = "cosd_files.json"  # The checksum of each file that we wrote.
_CONFIG = "config.json"
# What a model without a manifest may consist of: one of format 1, or one from `save_pretrained`.
_USUAL_NAMES = re.compile(
    r"README\.md|config\.json|model(-\d+-of-\d+)?\.safetensors(\.index\.json)?|model\.onnx|lda\.safetensors"
    r"|lda_vocabulary\.json|tokenizer(_config)?\.json|(configuration|modeling)_(cosd|dan|stance)\.py"
    r"|(checkpoints|deberta|encoders|errors|explanations|inputs|labels|linear|neighbours|pipeline_stance|propagation"
    r"|topics|words)\.py"
)


def check_replaceable(folder: Path, overwrite: bool) -> None:
    if any(each.is_file() for each in (folder, *folder.parents)):
        raise StanceError(f"{folder} is a file, or lies under one. Name a folder for the model.")
    if not folder.exists() or not any(folder.iterdir()):
        return
    config = read_object(folder / _CONFIG)
    if config is None:
        ours = (folder / MANIFEST).exists()
    else:
        ours = "format_version" in config and "stance-detection" in (config.get("custom_pipelines") or {})
    if not ours:
        raise StanceError(f"{folder} holds files and is not a model of ours, so it is left alone. Name a new folder.")
    if not overwrite:
        raise StanceError(f"{folder} already holds a model. Name a new folder, or pass --overwrite.")


def write_manifest(model: Path) -> None:
    (model / MANIFEST).write_text(json.dumps({name: checksum(model / name) for name in _files(model)}, indent=2))


def move_into(model: Path, folder: Path) -> None:
    """Replace our files in `folder` by those in `model`. One that the user wrote or edited is at most renamed."""
    if not folder.exists():
        model.rename(folder)
        return
    new, written = _files(model), read_object(folder / MANIFEST)
    if written is None:
        ours = [name for name in _files(folder) if name in new or _USUAL_NAMES.fullmatch(name)]
        in_the_way = new
    else:
        ours = [name for name in _files(folder) if name in written and written[name] == checksum(folder / name)]
        in_the_way = [*new, *(name for name in _files(folder) if name in written)]
    shutil.move(model / MANIFEST, folder / MANIFEST)
    # The config goes first and comes last, so that a folder which is caught halfway cannot be loaded.
    for name in sorted({*ours, *in_the_way}, key=lambda name: name != _CONFIG):
        if name in ours:
            (folder / name).unlink()
        elif (folder / name).exists():
            kept = (folder / name).rename(unused_beside(folder / name))
            logger.warning(f"{folder / name} was not as we wrote it, so it is kept as {kept.name}.")
    for name in sorted(new, key=lambda name: name == _CONFIG):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(model / name, folder / name)


def _files(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_file() and path != folder / MANIFEST)
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, xxh3_128).hexdigest()
