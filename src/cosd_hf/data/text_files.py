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

logger = logging.getLogger(__name__)
MAX_ROW_CHARACTERS = 10_000_000
Opener = Callable[[], IO[bytes]]
UNDECODED = re.compile("[\udc80-\udcff]")
# What spreadsheets and editors save, less the encodings that plain ASCII text can be mistaken for.
_ENCODINGS = (
    "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 iso8859-1 "
    "cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp932 cp949 gb18030 big5hkscs"
)
_EVIDENCE = 200_000


def detect_encoding(opener: Opener) -> str:
    """Judged on the file's start and on the lines that are not plain ASCII, however far in they first come."""
    with opener() as stream:
        evidence = stream.read(1 << 11) + stream.readline(1 << 12)
        while len(evidence) < _EVIDENCE and (block := stream.read(1 << 16) + stream.readline(1 << 12)):
            lines = [] if block.isascii() else block.splitlines(keepends=True)
            evidence += b"".join(line for line in lines if not line.isascii())
    # One emoji cut in half must not make a whole UTF-8 file look like something else.
    decoded = evidence.decode("utf-8", "ignore")
    if len(decoded.encode()) - len(decoded) > 4 * (len(evidence) - len(decoded.encode())):
        evidence = decoded.encode()
    return chardet.detect(evidence, include_encodings=_ENCODINGS.split())["encoding"] or "utf-8"


class TextFile:
    def __init__(self, name: str, opener: Opener, encoding: str | None) -> None:
        self.name, self._opener = name, opener
        try:
            self.encoding = codecs.lookup(encoding or detect_encoding(opener)).name
        except LookupError:
            raise StanceError(f"--encoding: unknown name {encoding!r}. Try utf-8, utf-16 or cp1252.") from None
        if encoding is None and not self.encoding.startswith(("utf", "ascii")):
            logger.info(f"{name} is read as {self.encoding}. If its accents come out wrong, pass --encoding.")

    @classmethod
    def at(cls, path: Path, encoding: str | None = None) -> Self:
        return cls(str(path), lambda: path.open("rb"), encoding)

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

    @property
    def undecodable(self) -> str:
        return f"it has bytes that are not {self.encoding}. Mend the row, or name the file's encoding with --encoding"
