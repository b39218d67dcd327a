"""`cosd serve` with 16 clients that each send one post at a time, against the pipeline on all posts at once."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any
from urllib.request import ProxyHandler, build_opener

import corpora

import cosd_hf


def timed(label: Callable[[list[Any]], list[Any]], posts: list[Any]) -> tuple[float, list[Any]]:
    start = time.perf_counter()
    results = label(posts)
    return len(posts) / (time.perf_counter() - start), results


def compare(detect: Any, url: str, posts: list[Any], clients: int, repeats: int) -> None:
    """The two take turns, so that both meet the same machine."""
    opener = build_opener(ProxyHandler({}))

    def ask(post: dict[str, str]) -> Any:
        with opener.open(f"{url}/predict", json.dumps({"inputs": post}).encode()) as response:
            return json.load(response)[0]

    with ThreadPoolExecutor(clients) as threads:
        ways = (detect, lambda posts: list(threads.map(ask, posts)))
        for label in ways:
            label(posts[:clients])
        turns = [[timed(label, posts) for label in ways] for _ in range(repeats)]
    rates = [[direct, served, 100 * served / direct] for (direct, _), (served, _) in turns]
    table = [*([turn, *each] for turn, each in enumerate(rates, 1)), ["median", *map(median, zip(*rates, strict=True))]]
    corpora.print_table(["Turn", "Pipeline, posts a second", f"{clients} clients", "% of the pipeline"], table)
    pairs = [pair for (_, direct), (_, served) in turns for pair in zip(direct, served, strict=True)]
    same = sum(one["label"] == other["label"] for one, other in pairs)
    gap = max(abs(score - other["scores"][name]) for one, other in pairs for name, score in one["scores"].items())
    print(f"{same} of {len(pairs)} labels agree, and no score differs by more than {gap:.1e}.")


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--model", default="fast")
    parser.add_argument("--posts", type=int, default=320, help="from SemEval-2016's training set")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    examples = corpora.shuffled(corpora.read(options.data, *corpora.SEMEVAL_TRAIN))[: options.posts]
    posts = [{"text": each.text, "target": each.target} for each in examples]
    command = [sys.executable, "-m", "cosd_hf", "serve", "--model", options.model, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://[\d.]+:\d+", server.stdout.readline())
            if not url:
                sys.exit("The server did not start.")
            compare(cosd_hf.load(options.model), url[0], posts, options.clients, options.repeats)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
