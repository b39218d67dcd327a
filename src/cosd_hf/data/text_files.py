"""Bytes to lines."""

import codecs
import io
import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Self

import chardet

from ..models.errors import StanceError
from ..outputs import resolved

logger = logging.getLogger(__name__)
MAX_ROW_CHARACTERS = 10_000_000
Opener = Callable[[], IO[bytes]]
UNDECODED = re.compile("[\udc80-\udcff]")
# Not the other Latin code pages: a few accents cannot tell them from cp1252.
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_ENCODINGS = [*_UNICODE, "iso8859-1", "cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030"]
_EVIDENCE = 1 << 24


class TextFile:
    def __init__(self, name: str, opener: Opener, encoding: str | None) -> None:
        self.name, self._opener = name, opener
        with opener() as stream:
            found = chardet.detect(stream.read(_EVIDENCE), max_bytes=_EVIDENCE, include_encodings=_ENCODINGS)
        if not (chosen := encoding or found["encoding"]):
            raise StanceError(f"{name} is not text ({found['mime_type']}). Unpack it, or export it as CSV or JSONL.")
        try:
            self.encoding = codecs.lookup(chosen).name.replace("ascii", "utf-8")
        except LookupError:
            raise StanceError(f"--encoding: unknown name {encoding!r}. Try utf-8, utf-16 or cp1252.") from None
        self.undecodable = f"it has bytes that are not {self.encoding}. Mend them, or name the file's --encoding"
        if encoding is None and not self.encoding.startswith("utf"):
            logger.warning(f"{name} is read as {self.encoding}. If its letters come out wrong, pass --encoding.")

    @classmethod
    def at(cls, path: Path, encoding: str | None = None) -> Self:
        return cls(str(path), lambda: resolved(path).open("rb"), encoding)

    def lines(self) -> Iterator[str]:
        """With their ends. A byte that the encoding lacks matches `UNDECODED`."""
        with io.TextIOWrapper(self._opener(), self.encoding, "surrogateescape", newline="") as stream:
            line = stream.readline(MAX_ROW_CHARACTERS).removeprefix("\ufeff")
            while line:
                if len(line) >= MAX_ROW_CHARACTERS - 1:
                    raise StanceError(f"{self.name}: a line has over {MAX_ROW_CHARACTERS:,} characters. Shorten it.")
                yield line
                line = stream.readline(MAX_ROW_CHARACTERS)

    def read(self) -> str:
        with self._opener() as stream:
            return stream.read().decode(self.encoding).removeprefix("\ufeff")
