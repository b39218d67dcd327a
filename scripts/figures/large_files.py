"""Reading and writing alone: `predict` with a trivial model, and `shares`, on made-up files of millions of rows."""

import tempfile
import time
from pathlib import Path
from typing import Any

import corpora
from measure import in_fresh_process

import cosd_hf
from cosd_hf.models.predictor import Prediction

POST = 'Post {0}: the café by the coast says ""wind farms"" are fine, but I am not so sure about the noise #energy'


def trivial_pipeline() -> Any:
    """It looks at nothing but a text's length."""
    encoder = {"model_type": "bert", "hidden_size": 12, "num_hidden_layers": 0, "vocab_size": 1}
    detect = cosd_hf.StancePipeline(cosd_hf.CoSDForStanceDetection(cosd_hf.CoSDConfig(encoder_config=encoder)))
    answers = [Prediction(each, False, False) for each in ([0.61, 0.27, 0.12], [0.13, 0.58, 0.29])]
    detect.predictor.predict = lambda queries: [answers[len(text) % 2] for text, *_ in queries]
    return detect


def timed(name: str, *arguments: Any) -> dict[str, Any]:
    work, model = getattr(cosd_hf, name), {"model": trivial_pipeline()} if name == "predict" else {}
    start = time.perf_counter()
    work(arguments[0], **arguments[1], **model)
    return {"seconds": time.perf_counter() - start}


def main() -> None:
    table = []
    with tempfile.TemporaryDirectory() as name:
        for rows in (200_000, 2_000_000):
            posts, labelled = Path(name) / f"{rows}.csv", Path(name) / f"{rows}-labelled.csv"
            with posts.open("w", encoding="utf-8") as file:
                file.write("id,date,text,target\n")
                for row in range(rows):
                    file.write(
                        f'{10**18 + row},2024-{row % 12 + 1:02}-{row % 28 + 1:02} 10:00,"{POST.format(row)}",wind\n'
                    )
            table.append(["predict", rows, in_fresh_process(timed, "predict", posts, {"output": labelled})])
        coded = [
            {"text": POST.format(row).replace('""', '"'), "target": "wind", "stance": "favor"} for row in range(1200)
        ]
        table.append(
            [
                "shares --coded",
                rows,
                in_fresh_process(timed, "shares", labelled, {"coded": coded, "date_column": "date"}),
            ]
        )
    lines = [[job, f"{rows:,}", r["seconds"], f"{rows / r['seconds']:,.0f}", r["peak_mb"]] for job, rows, r in table]
    corpora.print_table(["Job", "Rows", "Seconds", "Rows a second", "Peak MB"], lines)


if __name__ == "__main__":
    main()
