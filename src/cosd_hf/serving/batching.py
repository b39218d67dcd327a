"""Calls from many threads, predicted together."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from queue import Empty, SimpleQueue
from threading import Event
from typing import Any

from ..models.errors import StanceError
from ..models.inputs import TOKENIZER_LOCK, Query
from ..models.pipeline_stance import StancePipeline
from ..models.predictor import GPU_SLICE, Prediction, Predictor
from ..models.words import tidied

CPU_SLICE = 32  # Rows of one caller in a round, so that a large job does not hold up the others.
PATIENCE = 0.02  # Seconds to wait for the next of the callers that were just answered.
PASS_TOKENS = 48  # A pass reads all weights. On a CPU, we reckon that this costs as much as so many tokens.
_STOPPING = "The server is stopping."
_ROW_CHARACTERS = 500
_MEASURED_CHARACTERS = 4000  # A longer text fills a pass anyway.


class Batcher:
    """One thread predicts in rounds, each of which takes a slice of rows from every caller that waits."""

    def __init__(self, detect: StancePipeline) -> None:
        self.detect, self._on_cpu = detect, detect.predictor.device.type == "cpu"
        self.slice = CPU_SLICE if self._on_cpu else GPU_SLICE
        self._waiting: SimpleQueue[tuple[list[Query], Future[list[Prediction]]]] = SimpleQueue()
        self._thread, self._callers, self.stopped = ThreadPoolExecutor(1), 0, Event()
        self._predictor = _Stoppable(detect.predictor, self.stopped)

    def pipeline(self, on_progress: Callable[[int], object] = lambda rows: None) -> StancePipeline:
        """The pipeline for one job. `on_progress` hears how many rows are done, and ends the job if it raises."""
        detect = copy(self.detect)
        detect.predictor = _Queued(self, on_progress)
        return detect

    def predict(self, queries: list[Query]) -> list[Prediction]:
        answer: Future[list[Prediction]] = Future()
        self._waiting.put((queries, answer))
        try:
            self._thread.submit(self._round)
        except RuntimeError:  # It was closed.
            raise StanceError(_STOPPING) from None
        return answer.result()

    def close(self) -> None:
        self.stopped.set()
        self._thread.shutdown()

    def _round(self) -> None:
        if self._waiting.empty():  # An earlier round took this caller along.
            return
        calls = [self._waiting.get()]
        with suppress(Empty):
            while True:
                calls.append(self._waiting.get(block=len(calls) < self._callers, timeout=PATIENCE))
        try:
            predictions: dict[Query, Prediction] = {}
            for group in self._groups(list(dict.fromkeys(query for queries, _ in calls for query in queries))):
                predictions.update(zip(group, self._predictor.predict(group), strict=True))
        except Exception as error:  # Raised again in each caller's thread.
            for _, answer in calls:
                answer.set_exception(error)
        else:
            self._callers = len(calls) + self._waiting.qsize()
            for queries, answer in calls:
                answer.set_result([predictions[query] for query in queries])

    def _groups(self, queries: list[Query]) -> list[list[Query]]:
        """A round has too few rows for sorting alone to spare a CPU the padding."""
        if not self._on_cpu:
            return [queries]
        texts = [tidied(" ".join(query)[:_MEASURED_CHARACTERS]) for query in queries]
        with TOKENIZER_LOCK:
            tokens = self.detect.tokenizer(texts, verbose=False)
        return [[queries[row] for row in rows] for rows in of_like_length([len(each) for each in tokens["input_ids"]])]


def of_like_length(lengths: Sequence[int]) -> list[list[int]]:
    """Row numbers in groups, cut in two wherever that saves more padding than a further pass costs."""

    def cut(rows: list[int]) -> list[list[int]]:
        saved = [(lengths[rows[-1]] - lengths[row]) * count for count, row in enumerate(rows, 1)]
        count = saved.index(max(saved)) + 1
        return cut(rows[:count]) + cut(rows[count:]) if max(saved) > PASS_TOKENS else [rows]

    return cut(sorted(range(len(lengths)), key=lengths.__getitem__))


class _Stoppable(Predictor):
    """It ends at the next pass once the server stops, as a long text or its explanation may take minutes."""

    def __init__(self, original: Predictor, stopped: Event) -> None:
        vars(self).update(vars(original))
        self._stopped = stopped

    def _runner(self) -> Callable[[Any], Any]:
        forward = super()._runner()

        def unless_stopped(batch: Any) -> Any:
            if self._stopped.is_set():
                raise StanceError(_STOPPING)
            return forward(batch)

        return unless_stopped


class _Queued(_Stoppable):
    def __init__(self, batcher: Batcher, on_progress: Callable[[int], object]) -> None:
        super().__init__(batcher.detect.predictor, batcher.stopped)
        self._batcher, self._on_progress, self._done = batcher, on_progress, 0

    def predict(self, queries: Iterable[Query], batch_size: int | None = None) -> Iterator[Prediction]:
        asked, predictions = list(queries), dict[Query, Prediction]()  # A bad input is refused before any waiting.
        for rows in _slices(asked, self._batcher.slice):
            self._on_progress(self._done)
            predictions.update(zip(rows, self._batcher.predict(rows), strict=True))
            self._done += len(rows)
        return map(predictions.__getitem__, asked)


def _slices(queries: list[Query], size: int) -> Iterator[list[Query]]:
    """Of like length. A long text counts as several rows."""
    rest = sorted(queries, key=_characters, reverse=True)
    while rest:
        count = max(1, size // (1 + _characters(rest[0]) // _ROW_CHARACTERS))
        yield rest[:count]
        del rest[:count]


def _characters(query: Query) -> int:
    return sum(map(len, query))
