"""Bytes to lines."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from typing import IO

import chardet

from ..models.errors import StanceError

MAX_ROW_CHARACTERS = 10_000_000
Opener = Callable[[], IO[bytes]]
UNDECODED = re.compile("[\udc80-\udcff]")
# What spreadsheets and editors save, less the encodings that plain ASCII text can be mistaken for.
_ENCODINGS = (
    "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 iso8859-1 "
    "cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp932 cp949 gb18030 big5hkscs"
)
_EVIDENCE = 200_000


def detect_encoding(opener: Opener) -> str:
    """Judged on the lines that are not plain ASCII, however far into the file they first come."""
    evidence = b""
    with opener() as stream:
        while len(evidence) < _EVIDENCE and (block := stream.read(1 << 16) + stream.readline(1 << 12)):
            if b"\0\0" not in block and block.count(0) > len(block) // 100:  # UTF-16, which lines would misalign.
                evidence += block
            elif not block.isascii():
                evidence += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
    return chardet.detect(evidence, include_encodings=_ENCODINGS.split(), prefer_superset=False)["encoding"] or "utf-8"


class TextFile:
    def __init__(self, name: str, opener: Opener, encoding: str | None) -> None:
        self.name, self._opener = name, opener
        try:
            self.encoding = codecs.lookup(encoding or detect_encoding(opener)).name
        except LookupError:
            raise StanceError(f"--encoding: unknown name {encoding!r}. Try utf-8, utf-16 or cp1252.") from None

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
