"""`OUTPUT.partial/`: the records so far, one file a process, from which a stopped job goes on."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_digest

from ..models.errors import StanceError
from ..outputs import Progress

_CHECKSUM_BYTES = 8


class Journal(Progress):
    """Chunk i belongs to process i modulo the number of processes. Only a file's last chunk can be short.

    A checksum follows each chunk, since a crash can leave a file of the right length that is full of zeros.
    """

    record = "job.json"

    def __init__(self, output: Path, chunk_bytes: int, processes: int) -> None:
        super().__init__(output)
        self.processes, self._stored_bytes = processes, chunk_bytes + _CHECKSUM_BYTES

    def saved(self) -> list[Path]:
        return list(self.folder.glob("[0-9]*.records"))

    def changed(self, names: list[str]) -> str:
        return (
            f"{self.folder} holds an unfinished job, but the {' and '.join(names)} changed since. Undo that to resume "
            "it, or pass --overwrite to start afresh."
        )

    def claim(self, job: dict[str, Any], overwrite: bool) -> None:
        super().claim(job, overwrite)
        self.create()

    def _path(self, process: int) -> Path:
        return self.folder / f"{process}.records"

    def finished_chunks(self, process: int) -> int:
        """Drops everything from the first chunk that is short or damaged."""
        chunks = 0
        with self._path(process).open("a+b") as stream:
            stream.seek(0)
            while len(stored := stream.read(self._stored_bytes)) == self._stored_bytes and _checked(stored):
                chunks += 1
            stream.truncate(chunks * self._stored_bytes)
        return chunks

    def append(self, process: int, records: bytes) -> None:
        with self._path(process).open("ab") as stream:
            stream.write(records + xxh3_64_digest(records))

    def chunk(self, index: int) -> bytes:
        with self._path(index % self.processes).open("rb") as stream:
            stream.seek(index // self.processes * self._stored_bytes)
            if records := _checked(stream.read(self._stored_bytes)):
                return records
        raise StanceError(f"{self.folder} was damaged during the run. Repeat the command, which redoes that part.")

    def chunks(self, count: int) -> Iterator[bytes]:
        return map(self.chunk, range(count))


def _checked(stored: bytes) -> bytes | None:
    records = stored[:-_CHECKSUM_BYTES]
    return records if xxh3_64_digest(records) == stored[-_CHECKSUM_BYTES:] else None
