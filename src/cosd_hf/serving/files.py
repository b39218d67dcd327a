"""Labelling a visitor's file. The upload is gone when the job ends, and the result when they leave the page."""

import secrets
import shutil
import zipfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..data.columns import ReadOptions
from ..data.sources import open_table
from ..labeling.predict import predict
from ..models.errors import StanceError
from .batching import Batcher

MAX_ROWS = 1_000_000
_KEPT_FORMATS = (".tsv", ".jsonl", ".parquet", ".xlsx")  # Any other comes back as CSV.


class Files:
    """In `folder`, which only this server uses. Each result lies under a name that cannot be guessed."""

    def __init__(self, batcher: Batcher, folder: Path) -> None:
        self.batcher, self.folder = batcher, folder
        self.uploads, self.results = folder / "uploads", folder / "labelled"
        self.uploads.mkdir()
        self.results.mkdir()
        self._places: dict[str, Path] = {}

    def label(
        self, visitor: str, upload: Path, targets: list[str], report: Callable[[int, int], object], **columns: Any
    ) -> tuple[Path, dict[str, int]]:
        """The labelled file and the count of each status. `report` hears the rows done and the rows in all."""
        self.forget(visitor)
        place = self._places[visitor] = self.results / secrets.token_hex(16)
        suffix = upload.suffix.lower() if upload.suffix.lower() in _KEPT_FORMATS else ".csv"

        def on_progress(done: int) -> None:
            if self._places.get(visitor) != place:
                raise StanceError("The page was closed, so the job was ended.")
            report(done, total)

        if not upload.is_file():
            raise StanceError(f"{upload.name} is no longer here. Upload it again.")
        with TemporaryDirectory(dir=self.folder) as work:
            source, output = upload.rename(Path(work, upload.name)), Path(work, f"{upload.stem}-labelled{suffix}")
            try:
                total = _count_rows(source) * max(len(targets), 1)
                target = targets if len(targets) > 1 else targets[0] if targets else None
                counts = predict(source, output, model=self.batcher.pipeline(on_progress), target=target, **columns)
            except StanceError as error:
                raise StanceError(str(error).replace(str(source), source.name).replace(work, "")) from None
            on_progress(total)
            place.mkdir()
            return output.rename(place / output.name), counts

    def forget(self, visitor: str) -> None:
        if place := self._places.pop(visitor, None):
            shutil.rmtree(place, ignore_errors=True)  # It is not there until the job ends.


def _count_rows(path: Path) -> int:
    """An archive is refused, as it could unpack to any size, and outside our folder."""
    with path.open("rb") as stream:
        packed = stream.read(2) == b"\x1f\x8b"
        if zipfile.is_zipfile(stream):
            packed = not {"[Content_Types].xml", "content.xml"} & set(zipfile.ZipFile(stream).namelist())
    if packed:
        raise StanceError(f"{path.name} is an archive. Unpack it, or label it with `cosd predict`.")
    rows = sum(1 for _ in islice(open_table(path, ReadOptions()).records(), MAX_ROWS + 1))
    if rows > MAX_ROWS:
        raise StanceError(f"{path.name} has more than {MAX_ROWS:,} rows. Label it with `cosd predict`.")
    return rows
