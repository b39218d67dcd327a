"""SemEval's Hillary Clinton to Donald Trump and back, through `cosd_hf.adapt` with default settings, timed."""

import shutil
import time
from pathlib import Path

import corpora

import cosd_hf


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--card", type=Path, help="also write the card here")
    options = parser.parse_args()
    rows = corpora.as_rows(corpora.read(options.data, *corpora.SEMEVAL_TRAIN, corpora.SEMEVAL_TEST))
    clinton = [row for row in rows if row["target"] == "Hillary Clinton"]
    trump = corpora.as_rows(corpora.read(options.data, corpora.SEMEVAL_TASK_B))
    for name, source, destination in (("dan-example", clinton, trump), ("dan-reversed", trump, clinton)):
        start = time.perf_counter()
        model = cosd_hf.adapt(source, destination, options.runs / name, coded=destination, overwrite=True)
        print(f"{model.summary}\n{time.perf_counter() - start:.0f} seconds")
    if options.card:
        shutil.copy(options.runs / "dan-example" / "README.md", options.card)


if __name__ == "__main__":
    main()
