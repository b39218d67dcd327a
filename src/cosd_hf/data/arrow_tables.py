"""Parquet files and `datasets`."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from ..models.errors import StanceError
from .table import Record, Table

_BATCH = 4096


def read_parquet(name: str, path: Path) -> Table:
    import pyarrow.parquet as pq

    def batches() -> Iterator[Any]:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield from file.iter_batches(_BATCH)

    return _from_batches(name, pq.read_schema(path), batches)


def read_dataset(name: str, dataset: Any) -> Table:
    """A `Dataset`, or a `DatasetDict`, whose split names become a `split` column."""
    from datasets import concatenate_datasets

    if isinstance(dataset, dict):
        if len(dataset) > 1 or str(next(iter(dataset))).startswith("test"):
            lacking = {split: each for split, each in dataset.items() if "split" not in each.column_names}
            dataset = dataset | {s: each.add_column("split", [str(s)] * len(each)) for s, each in lacking.items()}
        dataset = concatenate_datasets(list(dataset.values()))
    return _from_batches(name, dataset.features.arrow_schema, lambda: dataset.with_format("arrow").iter(_BATCH))


def is_saved(folder: Path) -> bool:
    return any((folder / file).exists() for file in ("dataset_dict.json", "state.json"))


def load_folder_or_hub(name: str) -> Table:
    """A `save_to_disk` folder, or `org/dataset[:config]` on the Hub."""
    import datasets

    saved = is_saved(Path(name))
    try:
        dataset = datasets.load_from_disk(name) if saved else datasets.load_dataset(*name.split(":", 1))
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise StanceError(f"{name} is no file, and no dataset that can be loaded ({reason}). Check the name.") from None
    return read_dataset(name, dataset)


def _from_batches(name: str, schema: Any, batches: Callable[[], Iterable[Any]]) -> Table:
    def records() -> Iterator[Record]:
        rows = (row for batch in batches() for row in zip(*(c.to_pylist() for c in batch.columns), strict=True))
        return enumerate(map(list, rows), 1)

    # `datasets` notes a ClassLabel's names in the schema, and uses -1 for a hidden label.
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    label_names = {
        column: {"-1": "", **{str(index): label for index, label in enumerate(feature["names"])}}
        for column, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }
    return Table(name, schema.names, records, schema=schema, label_names=label_names)
