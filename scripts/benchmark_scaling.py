"""Does training grow with the rows and no faster? One epoch of MiniLM on 300, 2,900 and 29,000 IBM arguments."""

import time
from typing import Any

import corpora
from measure import in_fresh_process

import cosd_hf

FILES = [f"ibm_argq30k/raw_{split}_all_onecol.csv" for split in ("train", "val", "test")]


def train(rows: list[dict[str, str]]) -> dict[str, Any]:
    start = time.perf_counter()
    cosd_hf.train(rows, encoder="sentence-transformers/all-MiniLM-L6-v2", epochs=1)
    return {"seconds": time.perf_counter() - start}


def main() -> None:
    rows = corpora.as_rows(corpora.shuffled(corpora.read(corpora.parser(__doc__).parse_args().data, *FILES)))
    results = {size: in_fresh_process(train, rows[:size]) for size in (300, 2900, 29_000)}
    corpora.print_table(["Rows", "Seconds", "Peak MB"], [[n, r["seconds"], r["peak_mb"]] for n, r in results.items()])


if __name__ == "__main__":
    main()
