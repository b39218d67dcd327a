"""Where a run keeps its checkpoints until it ends, so that a model folder is never half-written."""

import logging
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

import torch

from ..models.errors import StanceError
from ..models.modeling_stance import StanceModel
from ..outputs import Lock, Progress, cannot_write, paths_among, resolved, unused_beside
from .model_folder import check_replaceable, checksum, move_into, write_manifest

logger = logging.getLogger(__name__)


class _Checkpoints(Progress):
    """`NAME.pt` is ours if `NAME.pt.sums` lies beside it, and whole if that lists its checksum."""

    record = "run.json"

    def saved(self) -> list[Path]:
        sums = list(self.folder.glob("*.pt.sums"))
        return [*(each.with_suffix("") for each in sums), *sums]

    def changed(self, names: list[str]) -> str:
        return (
            f"{self.folder} holds an unfinished run that differs in: {', '.join(names)}. Repeat its command to "
            "resume it, or pass --overwrite to start afresh."
        )

    def fresh_scratch(self) -> Path:
        self.create()
        self.drop_scratch()
        return self.folder / "cosd-unfinished"

    def drop_scratch(self) -> None:
        path = self.folder / "cosd-unfinished"
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)

    def remove(self) -> None:
        self.drop_scratch()
        super().remove()


class Workspace:
    """A model's folder and `OUTPUT.partial/`, locked from `claim` until `publish` or the end of `with`.

    Without an output, nothing is kept.
    """

    def __init__(self, output: str | Path | None, overwrite: bool = False, inputs: Iterable[Any] = ()) -> None:
        self.output, self.overwrite = None if output is None else resolved(output), overwrite
        if self.output is None:
            return
        if any(each.is_relative_to(self.output) for each in paths_among(inputs)):
            raise StanceError(f"{output} holds an input of this run. Name another folder for the model.")
        check_replaceable(self.output, overwrite)
        self._lock, self._progress = Lock(self.output), _Checkpoints(self.output)
        self.folder = self._progress.folder

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.output is not None:
            self._lock.release()

    def claim(self, run: dict[str, Any]) -> None:
        """Start this run here, or go on with it. Checkpoints of another run are never mixed in."""
        if self.output is None:
            return
        self._lock.acquire()  # Also shows now, not after the work, whether the place can be written.
        check_replaceable(self.output, self.overwrite)
        self._progress.claim(run, self.overwrite)

    def save_state(self, name: str, state: dict[str, Any]) -> None:
        if self.output is None:
            return
        try:
            torch.save(state, scratch := self._progress.fresh_scratch())
            with (self.folder / f"{name}.pt.sums").open("a") as sums:  # Added to, so the last state stays valid.
                sums.write(f"\n{checksum(scratch)}")
            scratch.replace(self.folder / f"{name}.pt")
        except (OSError, RuntimeError) as error:  # The second is how torch reports a full disk.
            self._progress.drop_scratch()
            raise cannot_write(self.folder, error) from error

    def load_state(self, name: str) -> Any:
        """`None` if there is none, or it is damaged."""
        if self.output is None:
            return None
        path, sums = self.folder / f"{name}.pt", self.folder / f"{name}.pt.sums"
        if not (path.exists() and sums.exists()):
            return None
        if checksum(path).encode() not in sums.read_bytes():
            logger.warning(f"{path} is damaged, so that part of the work is done again.")
            return None
        return torch.load(path, map_location="cpu", weights_only=True)

    def publish(self, model: StanceModel, finish: Callable[[Path], Any] = lambda folder: None) -> Any:
        """Save the model, let `finish` add to it or refuse it, and only then put it in place."""
        if self.output is None:
            return None
        try:
            model.save_pretrained(saved := self._progress.fresh_scratch())
            result = finish(saved)
            write_manifest(saved)
            self._put_in_place(saved, self.output)
        except Exception as error:
            # safetensors and tokenizers pass the system's errors on under classes of their own.
            if isinstance(error, OSError) or "os error" in str(error):
                raise cannot_write(self.output, error) from error
            raise
        finally:
            self._progress.drop_scratch()
            if not self._progress.saved():
                self._progress.remove()
            self._lock.release()
        return result

    def _put_in_place(self, saved: Path, output: Path) -> None:
        try:
            check_replaceable(output, self.overwrite)
        except StanceError:
            kept = saved.rename(unused_beside(output))
            self._progress.remove()
            raise StanceError(
                f"{output} was filled during the run and is left alone. The model is in {kept}."
            ) from None
        move_into(saved, output)
        self._progress.remove()
