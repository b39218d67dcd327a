"""A text that is too long for one pass: where to cut it, and how its passages' answers become one.

A passage is a range of sentences. Every window is read, and then short passages of the likeliest windows. The clearest
passage decides, so neutral pages neither drown it nor add up.
"""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .labels import LabelSet, target_key
from .words import IN_ENTITY, IN_TAG, hidden_spans, html_masked

MAX_CHARACTERS = 1_000_000
WINDOW_TOKENS = 128
CLOSER_LOOKS = 2  # The windows that are read again in short passages.
SHORT_TOKENS = 48
EVIDENCE_TOKENS = 112  # The deciding passage is shown with its neighbours, up to this size.
DOUBT = 1.0  # Among many windows one takes a side by chance, so neutral odds grow by (1 + ln windows) ** DOUBT.
_NEUTRAL = {"none", "neutral", "neither", "no stance", "no_stance", "unrelated", "irrelevant", "other"}
_MARKUP = IN_TAG + IN_ENTITY
_CLOSERS = rf"""["'”’»)\]」』）{_MARKUP}]*+"""
_SENTENCE_END = re.compile(rf"[.!?…؟۔।։።]{_CLOSERS}\s|[。！？]+{_CLOSERS}")
_WORD = re.compile(rf"(?:[^\s{_MARKUP}][{_MARKUP}]*){{1,20}}")  # Bounded, for scripts without spaces.
Span = tuple[int, int]


class Sentence(NamedTuple):
    start: int
    end: int
    tokens: int


def window_size(room: int) -> int:
    return max(min(room, WINDOW_TOKENS), 1)


def sentence_spans(masked: str) -> list[Span]:
    """Line breaks and tags end no sentence, so that a text is cut alike however it was saved."""
    ends = [match.end() for match in _SENTENCE_END.finditer(masked)]
    spans = []
    for start, end in zip([0, *ends], [*ends, len(masked)], strict=True):
        part = masked[start:end].replace(IN_TAG, " ")
        if words := part.strip():
            first = end - len(part.lstrip())
            spans.append((first, first + len(words)))
    return spans


def shown_span(text: str) -> Span:
    """The whole text, less any hidden HTML before and after what it says."""
    spans = sentence_spans(html_masked(text)) if any(hidden_spans(text)) else []
    return (spans[0][0], spans[-1][1]) if spans else (0, len(text))


def sentences_of(text: str, count: Callable[[list[str]], list[int]], size: int) -> list[Sentence]:
    """`count` gives texts' tokens. A sentence of over `size` is cut between words, into parts of about a third."""
    masked = html_masked(text)

    def measured(spans: list[Span]) -> list[Sentence]:
        sentences = []
        for (start, end), tokens in zip(spans, count([text[start:end] for start, end in spans]), strict=True):
            words = [match.span() for match in _WORD.finditer(masked, start, end)] if tokens > size else []
            if len(words) > 1:
                sentences += measured(joined(words, math.ceil(3 * tokens / size)))
            else:
                sentences.append(Sentence(start, end, tokens))
        return sentences

    return measured(sentence_spans(masked) or [(0, len(text))])


def joined(spans: Sequence[Span], most: int) -> list[Span]:
    """Neighbours joined into at most this many spans."""
    run = math.ceil(len(spans) / most)
    return [(spans[i][0], spans[min(i + run, len(spans)) - 1][1]) for i in range(0, len(spans), run)]


def span_of(sentences: Sequence[Sentence], passage: range) -> Span:
    return sentences[passage[0]].start, sentences[passage[-1]].end


def passage_from(sentences: Sequence[Sentence], first: int, size: int) -> range:
    """As many sentences as fit, and at least one."""
    stop, tokens = first + 1, sentences[first].tokens
    while stop < len(sentences) and (tokens := tokens + sentences[stop].tokens) <= size:
        stop += 1
    return range(first, stop)


def windows_of(sentences: Sequence[Sentence], size: int) -> list[range]:
    windows = [passage_from(sentences, 0, size)]
    while windows[-1].stop < len(sentences):
        windows.append(passage_from(sentences, windows[-1].stop, size))
    return windows


def closer_looks(
    sentences: Sequence[Sentence], windows: list[range], clarity: np.ndarray, size: int
) -> dict[range, int]:
    """Short passages of the clearest windows, each with its window's number.

    They reach over a window's edges, which may have cut a remark in two.
    """
    clearest = {windows[index]: int(index) for index in np.argsort(-clarity, kind="stable")[:CLOSER_LOOKS]}
    passages: dict[range, int] = {}
    size = min(size, SHORT_TOKENS)
    for window, number in clearest.items():
        passed = size  # Tokens since the last passage began; many tiny sentences need not each begin one.
        for first in range(max(window.start - 1, 0), window.stop):
            if passed >= size / 4:
                passages.setdefault(passage_from(sentences, first, size), number)
                passed = 0
            passed += sentences[first].tokens
    return {each: number for each, number in passages.items() if each not in clearest}


def widened(sentences: Sequence[Sentence], passage: range, size: int) -> range:
    """With its neighbours, before and after in turn, while they fit."""
    room = min(size, EVIDENCE_TOKENS) - sum(sentences[index].tokens for index in passage)
    start, stop, before = passage.start, passage.stop, None
    while before != (start, stop):
        before = start, stop
        if start > 0 and sentences[start - 1].tokens <= room:
            start, room = start - 1, room - sentences[start - 1].tokens
        if stop < len(sentences) and sentences[stop].tokens <= room:
            stop, room = stop + 1, room - sentences[stop].tokens
    return range(start, stop)


def neutral_classes(labels: LabelSet) -> np.ndarray:
    """Which classes take no side: those named so, or else the middle of a scale. There may be none."""
    neutral = np.array([target_key(name) in _NEUTRAL for name in labels])
    if labels.ordinal and len(labels) % 2 and not neutral.any():
        neutral[len(labels) // 2] = True
    return neutral & ~neutral.all()


def clarity_of(probabilities: np.ndarray, neutral: np.ndarray) -> np.ndarray:
    """For each passage, the probability of its likeliest side."""
    return np.asarray(probabilities[:, ~neutral].max(1))


def merged(probabilities: np.ndarray, neutral: np.ndarray, windows: int) -> tuple[int, np.ndarray]:
    """The passage that decides, and the text's probabilities, from the passages' [passages, classes].

    They are that passage's own, but less sure where another passage clearly takes another side.
    """
    best = int(clarity_of(probabilities, neutral).argmax())
    own, highest = probabilities[best], np.where(neutral, 0, probabilities.max(0))
    odds = highest / np.maximum(1 - highest, 1e-9)
    scores = np.maximum(own, highest.max() * odds / max(odds.max(), 1e-30))
    scores[neutral] *= (1 + math.log(windows)) ** DOUBT
    return best, scores / scores.sum()
