"""A folder of `.txt` files, each of them one text."""

import logging
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from ..models.errors import StanceError
from .table import Record, Table, Unreadable
from .text_files import MAX_ROW_CHARACTERS, TextFile

logger = logging.getLogger(__name__)


def read_text_folder(name: str, folder: Path, encoding: str | None) -> Table:
    """In the order of their paths. Hidden files are passed over."""
    found = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    found = [path for path in found if not any(part.startswith((".", "__MACOSX")) for part in path.parts)]
    paths = [path for path in found if path.suffix.lower() == ".txt"]
    if not paths:
        raise StanceError(f"{name} is a folder, but has neither .txt files nor a saved dataset. Name a file in it.")
    if others := [path for path in found if path.suffix.lower() != ".txt"]:
        logger.warning(f"{name}: only .txt files are read, so not {len(others):,} others, such as {others[0]}.")

    @cache  # An encoding is judged once, however often the rows are read.
    def opened(path: Path) -> TextFile:
        return TextFile.at(folder / path, encoding)

    def cells(path: Path) -> list[Any]:
        size, file = (folder / path).stat().st_size, path.as_posix()
        if size > MAX_ROW_CHARACTERS:
            return Unreadable([file, None], f"{file} has over {MAX_ROW_CHARACTERS:,} bytes. Split it")
        try:
            return [file, opened(path).read() if size else ""]
        except UnicodeError:
            return Unreadable([file, None], f"in {file}, {opened(path).undecodable}")
        except StanceError as error:
            if encoding is not None:  # Then it is that name which is wrong.
                raise
            return Unreadable([file, None], str(error).removesuffix("."))

    def records() -> Iterator[Record]:
        return enumerate(map(cells, paths), 1)

    return Table(name, ["file", "text"], records, unit="file")
