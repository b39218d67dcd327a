"""`OUTPUT.partial/`: the verdicts so far, one file a process, from which a stopped job goes on."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..models.errors import StanceError
from .verdicts import VERDICT


class Journal:
    """Chunk i belongs to process i modulo the number of processes. Only a file's last chunk can be short."""

    def __init__(self, output: str | Path, chunk_rows: int, processes: int) -> None:
        self.folder = Path(f"{output}.partial")
        self.chunk_bytes, self.processes = chunk_rows * VERDICT.size, processes
        self._lock = FileLock(self.folder / "lock", timeout=0)

    def claim(self, job: dict[str, Any], overwrite: bool) -> None:
        """Start this job here, or go on with it. Results of another input or model are never mixed in."""
        record = self.folder / "job.json"
        if self.folder.exists() and any(self.folder.iterdir()) and not (record.exists() or self._own_files()):
            raise StanceError(f"{self.folder} is needed for progress but holds other files. Move it away.")
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise StanceError(f"Another run is writing {self.folder}. Wait for it, or stop it.") from None
        done = list(self.folder.glob("*.verdicts"))
        if done and (earlier := json.loads(record.read_text())) == job:
            return
        if done and not overwrite:
            self._lock.release()
            changed = " and ".join(name for name in job if earlier.get(name) != job[name])
            raise StanceError(
                f"{self.folder} holds an unfinished job, but the {changed} changed since. Undo that to resume it, or "
                "pass --overwrite to start afresh."
            )
        for path in done:
            path.unlink()
        record.write_text(json.dumps(job))

    def _own_files(self) -> bool:
        return [path.name for path in self.folder.iterdir()] == ["lock"]

    def _path(self, process: int) -> Path:
        return self.folder / f"{process}.verdicts"

    def finished_chunks(self, process: int) -> int:
        """Drops a chunk that was being written when the job stopped."""
        with self._path(process).open("ab") as stream:
            chunks = stream.tell() // self.chunk_bytes
            stream.truncate(chunks * self.chunk_bytes)
        return chunks

    def append(self, process: int, verdicts: bytes) -> None:
        with self._path(process).open("ab") as stream:
            stream.write(verdicts)

    def chunk(self, index: int) -> bytes:
        with self._path(index % self.processes).open("rb") as stream:
            stream.seek(index // self.processes * self.chunk_bytes)
            return stream.read(self.chunk_bytes)

    def chunks(self, count: int) -> Iterator[bytes]:
        return map(self.chunk, range(count))

    def release(self) -> None:
        self._lock.release(force=True)

    def remove(self) -> None:
        self.release()
        shutil.rmtree(self.folder)
