"""Reading and writing alone: `predict` with a trivial model, and `shares`, on made-up files of millions of rows."""

import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import corpora
import torch
from measure import in_fresh_process

import cosd_hf

POST = 'Post {0}: the café by the coast says ""wind farms"" are fine, but I am not so sure about the noise #energy'


class Trivial:
    """Stands where a pipeline would, and looks at nothing but a text's length."""

    device = torch.device("cpu")
    model = SimpleNamespace(config=cosd_hf.CoSDConfig(), target_ids={}, state_dict=dict)

    def resolve(self, text: str, target: str) -> tuple[str, str]:
        return text, target

    def classify(self, pairs: list[tuple[str, str]]) -> list[dict[str, Any]]:
        scores = [{"favor": 0.61, "against": 0.27, "none": 0.12}, {"favor": 0.13, "against": 0.58, "none": 0.29}]
        return [{"scores": scores[len(text) % 2], "truncated": False, "unseen_target": False} for text, _ in pairs]


def timed(name: str, *arguments: Any) -> dict[str, Any]:
    work, start = getattr(cosd_hf, name), time.perf_counter()
    work(arguments[0], **arguments[1])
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
            table.append(
                ["predict", rows, in_fresh_process(timed, "predict", posts, {"output": labelled, "model": Trivial()})]
            )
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
