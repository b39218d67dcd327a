"""Long texts and replies: SemEval's posts bare and buried in neutral words, and MT-CSD with and without the parent."""

import csv
import random
from pathlib import Path

import corpora
import numpy as np

from cosd_hf.data.examples import Example
from cosd_hf.loading import load_predictor
from cosd_hf.metrics.baselines import score_labels
from cosd_hf.models.inputs import Query
from cosd_hf.models.labels import STANCES
from cosd_hf.models.predictor import Predictor

FILLER_WORDS = 2000
NONE = STANCES.index("none")


def neutral_sentences(data: Path) -> list[str]:
    """From plot summaries."""
    return [line.strip() for line in (data / corpora.SUBJECTIVITY[1]).read_text("ascii").splitlines()]


def filler(sentences: list[str], chooser: random.Random, words: int = FILLER_WORDS) -> list[str]:
    drawn = []
    while words > 0:
        drawn.append(chooser.choice(sentences))
        words -= len(drawn[-1].split())
    return drawn


def buried(post: str, sentences: list[str], chooser: random.Random, words: int = FILLER_WORDS) -> tuple[str, int]:
    """A text that has the post between two of its sentences, and the post's offset."""
    drawn = filler(sentences, chooser, words)
    place = chooser.randint(0, len(drawn))
    return " ".join([*drawn[:place], post, *drawn[place:]]), sum(len(each) + 1 for each in drawn[:place])


def semeval(data: Path, split: str, sample: int | None = None) -> list[Example]:
    names = [corpora.SEMEVAL_TEST] if split == "test" else corpora.SEMEVAL_TRAIN
    return corpora.shuffled(corpora.read(data, *names))[:sample]


def mtcsd(data: Path, split: str, sample: int | None = None) -> list[Example]:
    with (data / "mtcsd" / ("test.csv" if split == "test" else "val.csv")).open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    examples = [Example(r["text"], r["target"], STANCES.index(r["stance"]), context=r["parent"]) for r in rows]
    return corpora.shuffled(examples)[:sample]


def points(labels: list[int], examples: list[Example], name: str) -> dict[str, float]:
    scores = score_labels(labels, examples)
    return {f"{name}: F_avg": 100 * scores["micro_f_avg"], f"{name}: macro F1": 100 * scores["macro_f1"]}


def measure_buried(
    predictor: Predictor, posts: list[Example], sentences: list[str], words: int = FILLER_WORDS
) -> dict[str, float]:
    chooser = random.Random(0)
    texts = [buried(each.text, sentences, chooser, words) for each in posts]
    bare = [each.label for each in predictor.predict(each.query for each in posts)]
    found = list(predictor.predict(Query(text, each.target) for (text, _), each in zip(texts, posts, strict=True)))
    shares = []  # Of each post, within the evidence.
    for post, (text, offset), prediction in zip(posts, texts, found, strict=True):
        start, end = prediction.reading.evidence if prediction.reading else (0, len(text))
        shares.append((min(end, offset + len(post.text)) - max(start, offset)) / len(post.text))
    held, has_stance = np.array(shares), np.array([each.label != NONE for each in posts])
    labelled = has_stance & np.array([each.label != NONE for each in found])
    return {
        **points(bare, posts, "bare"),
        **points([each.label for each in found], posts, "buried"),
        "evidence holds the whole post, % of all posts": 100 * np.mean(held == 1),
        "the same, % of posts with a stance": 100 * np.mean(held[has_stance] == 1),
        "the same, % of those that were also given one": 100 * np.mean(held[labelled] == 1),
        "evidence holds over half of the post, % of posts with a stance": 100 * np.mean(held[has_stance] > 0.5),
    }


def measure_filler(
    predictor: Predictor, targets: list[str], sentences: list[str], words: int = FILLER_WORDS
) -> dict[str, float]:
    chooser = random.Random(1)
    found = predictor.predict(Query(" ".join(filler(sentences, chooser, words)), target) for target in targets)
    return {"filler alone gets a stance, %": 100 * np.mean([each.label != NONE for each in found])}


def measure_replies(predictor: Predictor, replies: list[Example]) -> dict[str, float]:
    alone = [each.label for each in predictor.predict(Query(each.text, each.target) for each in replies)]
    read = [each.label for each in predictor.predict(each.query for each in replies)]
    return points(alone, replies, "MT-CSD without the parent") | points(read, replies, "MT-CSD with the parent")


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--model", help="default: the default general model")
    parser.add_argument("--split", choices=["validation", "test"], default="validation")
    for name, default in (("posts", 400), ("fillers", 200), ("replies", 1000)):
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N", help="0 leaves them out")
    options = parser.parse_args()
    predictor, sentences = load_predictor(options.model), neutral_sentences(options.data)
    posts, measures = semeval(options.data, options.split), {}
    if options.posts:
        measures |= measure_buried(predictor, posts[: options.posts], sentences)
    if options.fillers:
        measures |= measure_filler(predictor, [each.target for each in posts[: options.fillers]], sentences)
    if options.replies:
        measures |= measure_replies(predictor, mtcsd(options.data, options.split, options.replies))
    corpora.print_table([options.split, options.model or "default"], [list(each) for each in measures.items()])


if __name__ == "__main__":
    main()
