"""A model's folder is replaced only as far as we wrote it."""

import json

import pytest
import torch
from safetensors import SafetensorError

from cosd_hf import StanceError
from cosd_hf.export.workspace import Workspace

CONFIG = json.dumps({"format_version": 1, "custom_pipelines": {"stance-detection": {}}})


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def contents(folder):
    files = (
        path for path in folder.rglob("*") if path.is_file() and path.name not in ("cosd_files.json", "config.json")
    )
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


class Model:
    def __init__(self, files, error=None):
        self.files, self.error = files, error

    def save_pretrained(self, folder):
        fill(folder, {"config.json": CONFIG, **self.files})
        if self.error:
            raise self.error


def publish(output, files, overwrite=False, meanwhile=lambda: None):
    with Workspace(output, overwrite) as workspace:
        workspace.claim({})
        meanwhile()
        workspace.publish(Model(files))


def test_only_our_own_files_are_replaced(tmp_path):
    publish(tmp_path / "m", {"model.safetensors": "old", "lda.safetensors": "old", "README.md": "card"})
    fill(tmp_path / "m", {"notes/a.txt": "mine", "README.md": "edited", "words.py": "mine", "model.onnx": "mine"})
    publish(tmp_path / "m", {"model.safetensors": "new", "README.md": "card", "words.py": "new"}, overwrite=True)
    assert contents(tmp_path / "m") == {
        **{"model.safetensors": "new", "README.md": "card", "words.py": "new"},
        **{"notes/a.txt": "mine", "README-1.md": "edited", "words-1.py": "mine", "model.onnx": "mine"},
    }
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


def test_a_folder_without_a_manifest_is_known_by_its_config(tmp_path):
    fill(tmp_path / "m", {"config.json": CONFIG, "lda_vocabulary.json": "old", "linear.py": "old", "plot.py": "mine"})
    publish(tmp_path / "m", {"model.safetensors": "new"}, overwrite=True)
    assert contents(tmp_path / "m") == {"model.safetensors": "new", "plot.py": "mine"}


@pytest.mark.parametrize("config", ['{"model_type": "bert"}', '{"format_version": 1}', "[1]", "not JSON"])
def test_a_foreign_folder_is_refused(tmp_path, config):
    fill(tmp_path / "m", {"config.json": config})
    with pytest.raises(StanceError, match="is not a model of ours"):
        Workspace(tmp_path / "m", overwrite=True)


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_folder_that_appears_during_the_run_stays_and_so_does_the_work(tmp_path, overwrite):
    with pytest.raises(StanceError, match=r"The model is in .*m-1"):
        publish(tmp_path / "m", {"weights": "new"}, overwrite, lambda: fill(tmp_path / "m", {"thesis.txt": "mine"}))
    assert contents(tmp_path) == {"m/thesis.txt": "mine", "m-1/weights": "new"}


def test_an_output_is_locked_until_the_run_ends_or_fails(tmp_path):
    with pytest.raises(StanceError, match="Another run"):
        publish(tmp_path / "m", {}, meanwhile=lambda: publish(tmp_path / "m", {}))
    assert list(tmp_path.iterdir()) == []
    with Workspace(tmp_path / "m") as unfinished:
        unfinished.claim({})
    publish(tmp_path / "m", {"weights": "new"})
    assert contents(tmp_path) == {"m/weights": "new"}


def test_an_input_under_a_tilde_is_not_its_own_output(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    fill(tmp_path / "m", {"config.json": CONFIG, "data.csv": "mine"})
    with pytest.raises(StanceError, match="holds an input"):
        Workspace(tmp_path / "m", True, ["~/m/data.csv"])


@pytest.mark.parametrize("damaged", [None, "encoder.pt", "run.json"])
def test_damaged_progress_is_redone_and_other_files_beside_it_stay(tmp_path, damaged):
    with Workspace(tmp_path / "m") as workspace:
        workspace.claim({"seed": 0})
        workspace.save_state("encoder", {"weights": torch.ones(10_000)})
    fill(workspace.folder, {"best.pt": "mine"})
    if damaged:
        content = bytearray((workspace.folder / damaged).read_bytes())
        content[len(content) // 2 : len(content) // 2 + 4] = bytes(4)
        (workspace.folder / damaged).write_bytes(content)
    with Workspace(tmp_path / "m") as workspace:
        workspace.claim({"seed": 0})
        assert (workspace.load_state("encoder") is None) == bool(damaged)
        workspace.publish(Model({}))
    assert contents(workspace.folder) == {"best.pt": "mine", "made-by-cosd": ""}


def test_a_full_disk_keeps_the_old_model_and_the_progress(tmp_path):
    publish(tmp_path / "m", {"weights": "old"})
    with Workspace(tmp_path / "m", overwrite=True) as workspace:
        workspace.claim({})
        workspace.save_state("encoder", {"step": 5})
        with pytest.raises(StanceError, match=r"cannot be written .*No space left"):
            workspace.publish(Model({}, SafetensorError("I/O error: No space left on device (os error 28)")))
        assert workspace.load_state("encoder") == {"step": 5}
    assert contents(tmp_path / "m") == {"weights": "old"}
