"""One pair through `cosd_hf.adapt` with default settings, timed: SemEval's Hillary Clinton to Donald Trump."""

import time
from pathlib import Path

import corpora

import cosd_hf


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--card", type=Path, help="also write the card here")
    options = parser.parse_args()
    rows = corpora.as_rows(corpora.read(options.data, *corpora.SEMEVAL_TRAIN, corpora.SEMEVAL_TEST))
    source, destination = (
        [row for row in rows if row["target"] == "Hillary Clinton"],
        options.data / corpora.SEMEVAL_TASK_B,
    )
    start = time.perf_counter()
    model = cosd_hf.adapt(source, destination, options.runs / "dan-example", coded=destination, overwrite=True)
    print(f"{model.summary}\n{time.perf_counter() - start:.0f} seconds")
    if options.card:
        options.card.write_text(model.card, "utf-8")


if __name__ == "__main__":
    main()
