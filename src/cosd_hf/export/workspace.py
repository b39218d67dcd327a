"""Where a run keeps its checkpoints until it ends, so that a model folder is never half-written."""

import json
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch

from ..models.errors import StanceError


class Workspace:
    """`OUTPUT.partial/`. Without an output, nothing is kept."""

    def __init__(self, output: str | Path | None, overwrite: bool = False, inputs: Iterable[Any] = ()) -> None:
        self.output = None if output is None else Path(output).resolve()
        self.overwrite = overwrite
        if self.output is None:
            return
        self.folder = self.output.with_name(self.output.name + ".partial")
        if any(each.is_file() for each in (self.output, *self.output.parents)):
            raise StanceError(f"{output} is a file, or lies under one. Name a folder for the model.")
        if any(isinstance(each, str | Path) and Path(each).resolve().is_relative_to(self.output) for each in inputs):
            raise StanceError(f"{output} holds an input of this run. Name another folder for the model.")
        if self.output.exists() and any(self.output.iterdir()):
            if not (self.output / "config.json").exists():
                raise StanceError(f"{output} holds files and is not a model, so it is left alone. Name a new folder.")
            if not overwrite:
                raise StanceError(f"{output} already holds a model. Name a new folder, or pass --overwrite.")

    def claim(self, run: dict[str, Any]) -> None:
        """Start this run here, or go on with it. Checkpoints of another run are never mixed in."""
        if self.output is None:
            return
        self._run, record = json.loads(json.dumps(run, default=str)), self.folder / "run.json"
        if any(self.folder.glob("*.pt")) and record.exists():
            earlier = json.loads(record.read_text())
            if earlier == self._run:
                return
            if not self.overwrite:
                changed = ", ".join(name for name in run if earlier.get(name) != self._run[name])
                raise StanceError(
                    f"{self.folder} holds an unfinished run that differs in: {changed}. Repeat its command to "
                    "resume it, or pass --overwrite to start afresh."
                )
        self._clear()
        self._create()  # Shows now, not after the work, whether it can be written.
        self._clear()

    def _create(self) -> None:
        if not (self.folder / "run.json").exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / "run.json").write_text(json.dumps(self._run))

    def save_state(self, name: str, state: dict[str, Any]) -> None:
        if self.output is not None:
            self._create()
            try:
                torch.save(state, self.folder / "writing")
            except RuntimeError as error:  # How torch reports a full disk.
                raise StanceError(f"{self.folder}: progress cannot be saved. Free some disk space.") from error
            (self.folder / "writing").replace(self.folder / f"{name}.pt")

    def load_state(self, name: str) -> Any:
        if self.output is None or not (self.folder / f"{name}.pt").exists():
            return None
        return torch.load(self.folder / f"{name}.pt", map_location="cpu", weights_only=True)

    def publish(self, model: Any, finish: Callable[[Path], Any] = lambda folder: None) -> Any:
        """Save the model, let `finish` add to it or refuse it, and only then put it in place."""
        if self.output is None:
            return None
        self._create()
        for leftover in ("model", "replaced"):
            shutil.rmtree(self.folder / leftover, ignore_errors=True)
        model.save_pretrained(self.folder / "model")
        result = finish(self.folder / "model")
        if self.output.exists():
            self.output.rename(self.folder / "replaced")
        (self.folder / "model").rename(self.output)
        self._clear()
        return result

    def _clear(self) -> None:
        if (self.folder / "run.json").exists():
            shutil.rmtree(self.folder)
        elif self.folder.exists() and any(self.folder.iterdir()):
            raise StanceError(f"{self.folder} is needed for checkpoints but holds other files. Move it away.")
