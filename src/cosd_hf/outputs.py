"""The user's paths: an output is checked before the work, locked during it, and put in place only when whole."""

import json
import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, Any, Self

from filelock import FileLock, Timeout

from .models.errors import StanceError

logger = logging.getLogger(__name__)


def resolved(path: str | Path) -> Path:
    """The one meaning of a path, for readers, writers and guards alike: `~` expanded and links followed."""
    return Path(os.path.realpath(os.path.expanduser(path)))


def paths_among(inputs: Iterable[Any]) -> list[Path]:
    """The inputs that are files or folders, and not rows, models or Hub names."""
    return [resolved(each) for each in inputs if isinstance(each, str | Path) and os.path.exists(resolved(each))]


def unused_beside(path: Path) -> Path:
    """`a.csv` gives `a-1.csv`, or the next number that is free."""
    stem, dot, rest = path.name.partition(".")
    return next(free for n in count(1) if not os.path.lexists(free := path.with_name(f"{stem}-{n}{dot}{rest}")))


class Lock:
    """Keeps other runs off an output. The system drops it when a process dies."""

    def __init__(self, output: Path) -> None:
        self._output, self._path = output, output.with_name(f".{output.name}.cosd-lock")
        self._lock = FileLock(self._path, timeout=0, thread_local=False)

    def acquire(self) -> None:
        try:
            self._lock.acquire()
        except Timeout:
            raise StanceError(f"Another run is writing {self._output}. Wait for it, or name another output.") from None

    def release(self) -> None:
        if self._lock.is_locked:
            with suppress(OSError):  # Windows keeps a file that is open.
                self._path.unlink()
            self._lock.release(force=True)


class NewFile:
    """A file to write, locked inside `with`. Without a path there is nothing to guard."""

    def __init__(self, path: str | Path | None, overwrite: bool = False, inputs: Iterable[Any] = ()) -> None:
        self.path, self.overwrite = None if path is None else resolved(path), overwrite
        if self.path is None:
            return
        if self.path.exists() and not self.path.is_file():
            raise StanceError(f"{path} is a folder or a device. Name a file.")
        if any(each.is_file() for each in self.path.parents):
            raise StanceError(f"{path} lies under a file. Name a place in a folder.")
        if self.path.exists():
            if any(self.path.samefile(each) or self.path.is_relative_to(each) for each in paths_among(inputs)):
                raise StanceError(f"{path} is an input or part of one, so it cannot be the output. Name another file.")
            if not overwrite:
                raise StanceError(f"{path} already exists. Name another file, or pass --overwrite.")
        self._lock = Lock(self.path)

    def claim(self) -> None:
        if self.path is not None:
            self._lock.acquire()

    def release(self) -> None:
        if self.path is not None:
            self._lock.release()

    def __enter__(self) -> Self:
        self.claim()
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        assert self.path is not None
        unfinished = self.path.with_name(f".{self.path.name}.cosd-unfinished")
        try:
            with unfinished.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if self.path.is_dir() or (self.path.exists() and not self.overwrite):
                kept = unfinished.rename(unused_beside(self.path))
                raise StanceError(f"{self.path} appeared during the run and is left alone. The result is in {kept}.")
            unfinished.replace(self.path)
        except OSError as error:
            raise cannot_write(self.path, error) from error
        finally:
            unfinished.unlink(missing_ok=True)


def cannot_write(path: Path, error: Exception) -> StanceError:
    reason = getattr(error, "strerror", None) or str(error).splitlines()[0]
    return StanceError(f"{path} cannot be written ({reason}). Check the disk's free space, then repeat the command.")


class Progress:
    """`OUTPUT.partial/`, where a job keeps what lets it resume. Whatever else lies there is the user's, and stays.

    Hold the output's `Lock` while using it.
    """

    _MARK = "made-by-cosd"  # Empty, so that it tells whose folder this is even when all else is damaged.
    record: str  # The file that says which job this is.

    def __init__(self, output: Path) -> None:
        self.folder = output.with_name(f"{output.name}.partial")
        self._job: dict[str, Any] = {}

    def saved(self) -> list[Path]:
        """Our own files and folders, apart from the record."""
        raise NotImplementedError

    def changed(self, names: list[str]) -> str:
        """The message for a job that differs in these keys."""
        raise NotImplementedError

    def claim(self, job: dict[str, Any], overwrite: bool) -> None:
        """Start this job here, or go on with it. The work of another job is never mixed in."""
        self._job = job = json.loads(json.dumps(job, default=str))
        if self.folder.exists() and not (self.folder / self._MARK).exists():
            if not self.folder.is_dir() or any(self.folder.iterdir()):
                raise StanceError(f"{self.folder} is needed for progress but holds other files. Move it away.")
        elif self.saved():
            earlier = read_object(self.folder / self.record)
            if earlier == job:
                return
            if earlier is None:
                logger.warning(f"{self.folder / self.record} is damaged, so the work starts afresh.")
            elif not overwrite:
                raise StanceError(self.changed([name for name in earlier | job if earlier.get(name) != job.get(name)]))
        self.remove()

    def create(self) -> None:
        if not (self.folder / self.record).exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / self._MARK).touch()
            (self.folder / self.record).write_text(json.dumps(self._job))

    def remove(self) -> None:
        if not (self.folder / self._MARK).exists():
            return
        for path in (*self.saved(), self.folder / self.record):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        if os.listdir(self.folder) == [self._MARK]:
            (self.folder / self._MARK).unlink()
            self.folder.rmdir()


def read_object(path: Path) -> dict[str, Any] | None:
    """A JSON object of our own; `None` if it is missing or damaged."""
    with suppress(OSError, ValueError):
        content = json.loads(path.read_bytes())
        return content if isinstance(content, dict) else None
    return None
