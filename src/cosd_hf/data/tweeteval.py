"""TweetEval's layout: `<target>/<split>_text.txt` beside `<split>_labels.txt`, and one `mapping.txt`."""

from collections.abc import Iterator
from pathlib import Path

from ..models.errors import StanceError
from .table import Table
from .text_files import TextFile


def text_files_in(folder: Path) -> list[Path]:
    names = [f"{split}_text.txt" for split in ("train", "val", "test")]
    return sorted(path for depth in ("", "*/", "stance/*/") for name in names for path in folder.glob(depth + name))


def read_tweeteval(name: str, files: list[Path], encoding: str | None) -> Table:
    def lines(path: Path) -> list[str]:
        return TextFile.at(path, encoding).read().replace("\r\n", "\n").removesuffix("\n").split("\n")

    def rows() -> Iterator[list[str]]:
        for path in files:
            split, texts = path.name.removesuffix("_text.txt"), lines(path)
            labels_path = path.with_name(f"{split}_labels.txt")
            labels = lines(labels_path) if labels_path.exists() else [""] * len(texts)
            if len(labels) != len(texts):
                raise StanceError(f"{labels_path}: {len(labels)} labels for {len(texts)} texts. Give each text one.")
            for text, label in zip(texts, labels, strict=True):
                yield [text, path.resolve().parent.name, label, split]

    mappings = [each / "mapping.txt" for each in files[0].resolve().parents[:2] if (each / "mapping.txt").exists()]
    names = dict(line.split(maxsplit=1) for line in lines(mappings[0]) if line.strip()) if mappings else {}
    return Table(name, ["text", "target", "label", "split"], lambda: enumerate(rows(), 1), label_names={"label": names})
