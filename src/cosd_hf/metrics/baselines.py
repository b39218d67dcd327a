"""What a model has to beat."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from ..data.examples import Example
from ..models.labels import LabelSet, target_key
from .scores import stance_scores


def score_labels(
    predictions: Sequence[Any], examples: Sequence[Example], classes: LabelSet = LabelSet()
) -> dict[str, Any]:
    return stance_scores(predictions, [each.label for each in examples], [each.target for each in examples], classes)


def majority_labels(training: Sequence[Example], asked: Sequence[Example]) -> list[int]:
    """Each target's most common training stance; for a new target, the most common of all."""
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    for example in training:
        counts[target_key(example.target)][example.label] += 1
    overall = Counter(example.label for example in training)
    return [counts.get(target_key(example.target), overall).most_common(1)[0][0] for example in asked]


def ngram_labels(training: Sequence[Example], asked: Sequence[Example]) -> list[int]:
    """One linear SVM a target on word and character n-grams; the majority class where none can be fitted."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    labels = majority_labels(training, asked)
    coded = rows_by_target(training)
    for key, rows in rows_by_target(asked).items():
        own = [training[row] for row in coded.get(key, [])]
        if len({example.label for example in own}) > 1:
            words = TfidfVectorizer(ngram_range=(1, 3), token_pattern=r"\w+|\S", sublinear_tf=True)
            characters = TfidfVectorizer(analyzer="char", ngram_range=(1, 5), sublinear_tf=True)
            svm = make_pipeline(make_union(words, characters), LinearSVC(random_state=0))
            svm.fit([example.text for example in own], [example.label for example in own])
            for row, label in zip(rows, svm.predict([asked[row].text for row in rows]), strict=True):
                labels[row] = int(label)
    return labels


def rows_by_target(examples: Sequence[Example]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, example in enumerate(examples):
        rows[target_key(example.target)].append(row)
    return dict(rows)
