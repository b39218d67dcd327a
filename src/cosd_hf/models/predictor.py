"""Texts and targets to probabilities. The pipeline, the commands and the reports all predict through this."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .errors import CheckpointError, StanceError, shown
from .explanations import Explanation, log_odds, quoted, word_weights
from .inputs import (
    Query,
    TokenizedRows,
    as_read,
    check_target_fits,
    count_tokens,
    room_for_text,
    warn_of_unread_contexts,
)
from .modeling_stance import StanceModel
from .rounding import in_integers, integer_pass, near_ties
from .windows import (
    MAX_CHARACTERS,
    Sentence,
    Span,
    clarity_of,
    closer_looks,
    merged,
    neutral_classes,
    sentences_of,
    span_of,
    widened,
    window_size,
    windows_of,
)

READ_AHEAD = 2048  # Rows sorted by length together; a lazy input is read no further ahead than this.
GPU_SLICE = 512
Forward = Callable[[dict[str, Tensor]], Any]  # A batch to the model's output.
Backend = Callable[[dict[str, Tensor]], Tensor]  # A batch to its logits, in place of the torch model.


class Reading(NamedTuple):
    """What was found in a text that one pass could not hold. Spans are offsets into the query's text.

    Attributes:
        decisive: The passage that gave the label.
        evidence: The same with its neighbouring sentences.
        windows: Each window and its logits.
    """

    decisive: Span
    evidence: Span
    windows: dict[Span, list[float]]


class Prediction(NamedTuple):
    probabilities: list[float]
    truncated: bool
    unseen_target: bool
    reading: Reading | None = None

    @property
    def label(self) -> int:
        if math.isnan(sum(self.probabilities)):
            raise CheckpointError(
                "The model's scores are not numbers. Its weights are damaged, or overflow in half precision: load a "
                "whole copy, in float32."
            )
        return self.probabilities.index(max(self.probabilities))


class Predictor:
    """It changes nothing in the model, so several predictors and threads can share one.

    ```python
    predictor = Predictor(cosd_hf.load("fast").model)
    (prediction,) = predictor.predict([predictor.query("We need more of them!", "bike lanes")])
    ```

    Args:
        exact: Compute in the weights' own precision. Otherwise a CUDA GPU uses float16, and a CPU uses 8-bit integers
            for a model that keeps its answers in them.
    """

    def __init__(self, model: StanceModel, *, exact: bool = False, backend: Backend | None = None) -> None:
        self.model, self.exact, self.backend = model, exact, backend

    @property
    def device(self) -> torch.device:
        return self.model.device

    def query(self, text: object, target: object = None, context: object = None) -> Query:
        """Checked, and with the model's only target if none is named."""
        if not isinstance(text, str) or not text.strip():
            raise StanceError(f"the text is {shown(text)}. Pass a string that is not empty.")
        if context is not None and not isinstance(context, str):
            raise StanceError(f"the context is {shown(context)}. Pass the post that the text replies to, as a string.")
        if len(text) > MAX_CHARACTERS:
            raise StanceError(f"{shown(text)} has over {MAX_CHARACTERS:,} characters. Split it into parts.")
        if target is None:
            target = self.model.config.only_target
        if not isinstance(target, str) or not target.strip():
            raise StanceError(
                f"the target is {shown(target)}. Say what the stance is about, as in target='wind power'."
            )
        check_target_fits(self.model.config, self.model.tokenizer, target)
        return Query(text, target, context or "")

    def predict(self, queries: Iterable[Query], batch_size: int | None = None) -> Iterator[Prediction]:
        queries = iter(queries)
        while ahead := list(islice(queries, READ_AHEAD)):
            warn_of_unread_contexts(self.model.config, ahead)
            unseen = {target: self.model.known.is_unseen(target) for target in {each.target for each in ahead}}
            fitting: list[list[float] | None] = []
            for rows in self._prepared(ahead):
                found = iter(self._logits(rows, batch_size, np.flatnonzero(~rows.truncated)).softmax(1).tolist())
                fitting += [None if is_long else next(found) for is_long in rows.truncated]
            for query, probabilities in zip(ahead, fitting, strict=True):
                if probabilities is None:
                    yield self._predict_long(query, batch_size)
                else:
                    yield Prediction(probabilities, False, unseen[query.target])

    def sentences(self, query: Query) -> tuple[list[Sentence], int]:
        """A long text's sentences, and the most tokens that a window may have."""
        config, tokenizer = self.model.config, self.model.tokenizer
        room = room_for_text(config, tokenizer, self.model.known.spelling(query.target))
        size = window_size(room // 2 if query.context and config.reads_replies else room)
        return sentences_of(query.text, partial(count_tokens, config, tokenizer), size), size

    def _predict_long(self, query: Query, batch_size: int | None) -> Prediction:
        """Its passages share no batch with another text's, whose rounding could change which of them is chosen."""
        (sentences, size), neutral = self.sentences(query), neutral_classes(self.model.config.label_set)

        def read(passages: list[range]) -> tuple[Tensor, bool]:
            texts = [query.text[slice(*span_of(sentences, each))] for each in passages]
            rows = self.model.prepare([query._replace(text=text) for text in texts])
            return self._logits(rows, batch_size).double(), bool(rows.truncated.any())

        windows = windows_of(sentences, size)
        logits, truncated = read(windows)
        by_window = dict(zip((span_of(sentences, each) for each in windows), logits.tolist(), strict=True))
        if closer := closer_looks(sentences, windows, clarity_of(logits.softmax(1).numpy(), neutral), size):
            # Out of its context, a neutral sentence often seems to take a side. So its window has half the say.
            logits = torch.cat([logits, (read(list(closer))[0] + logits[list(closer.values())]) / 2])
        best, probabilities = merged(logits.softmax(1).numpy(), neutral, len(windows))
        passage = [*windows, *closer][best]
        reading = Reading(span_of(sentences, passage), span_of(sentences, widened(sentences, passage, size)), by_window)
        return Prediction(probabilities.tolist(), truncated, self.model.known.is_unseen(query.target), reading)

    def _prepared(self, queries: Sequence[Query]) -> Iterator[TokenizedRows]:
        """While a GPU works on one slice, a thread tokenises the next. A CPU has no idle time to fill."""
        if self.device.type == "cpu" or len(queries) <= GPU_SLICE:
            yield self.model.prepare(queries)
        else:
            with ThreadPoolExecutor(1) as thread:
                slices = (queries[i : i + GPU_SLICE] for i in range(0, len(queries), GPU_SLICE))
                yield from thread.map(self.model.prepare, slices)

    @property
    def arithmetic(self) -> str:
        if self.exact or self.backend or self.model.dtype != torch.float32:
            return str(self.model.dtype).removeprefix("torch.")
        if self.device.type == "cpu" and integer_pass(self.model):
            return "int8"
        return "float16" if self.device.type == "cuda" else "float32"

    def _runner(self) -> Forward:
        if self.model.training:
            self.model.eval()
        if not (self.exact or self.backend) and self.device.type == "cpu" and (packed := integer_pass(self.model)):
            return partial(in_integers, self.model, packed)
        return self._in_floats

    def _in_floats(self, batch: dict[str, Tensor]) -> Any:
        # Autocast leaves the weights in float32, so a model that has served on a GPU can still be saved exactly.
        half = not self.exact and self.device.type == "cuda" and self.model.dtype == torch.float32
        with torch.no_grad(), torch.autocast(self.device.type, torch.float16, enabled=half):
            return self.model(**batch)

    def _logits(self, rows: TokenizedRows, batch_size: int | None = None, among: np.ndarray | None = None) -> Tensor:
        among = np.arange(len(rows.lengths)) if among is None else among
        logits = self._run(forward := self._runner(), rows, batch_size, among)
        if forward != self._in_floats:
            close = near_ties(logits)
            logits[close] = self._run(self._in_floats, rows, batch_size, among[close.numpy()])
        return logits

    def _run(self, forward: Forward, rows: TokenizedRows, batch_size: int | None, among: np.ndarray) -> Tensor:
        device, run = self.device, self.backend or (lambda batch: forward(batch).logits)
        if not (batches := list(rows.by_length(device, batch_size, among))):
            return torch.empty(0, self.model.config.num_labels)
        # Results stay on the device until the last batch, so a GPU runs while the next batch is padded.
        logits = torch.cat([run(rows.batch(each, device)) for each in batches])
        return logits.float().cpu()[np.concatenate(batches).argsort()]

    def explain(self, query: Query, prediction: Prediction) -> Explanation:
        """Of a long text, it weighs the windows, and all else is about the passage that decided."""
        model, names, label, passages = self.model, self.model.config.label_set.names, prediction.label, {}
        if (reading := prediction.reading) is not None:
            weights = zip(reading.windows, log_odds(torch.tensor([*reading.windows.values()]), label), strict=True)
            passages["passages"] = [{**quoted(query.text, span), "weight": float(odds)} for span, odds in weights]
            query = query._replace(text=query.text[slice(*reading.decisive)])
        batch = model.prepare([query]).batch([0], self.device)
        output = (forward := self._runner())(batch)
        if forward != self._in_floats and near_ties(output.logits):
            output = self._in_floats(batch)

        def by_class(scores: Tensor) -> dict[str, float]:
            return {names[index]: float(scores[index]) for index in model.config.trained_ids}

        def logits_of(texts: list[str]) -> Tensor:
            return self._logits(model.prepare([query._replace(text=text) for text in texts]))

        return Explanation(
            label=names[label],
            logits=by_class(output.logits[0]),
            contributions=dict(zip(model.scorers, map(by_class, output.parts[0]), strict=True)),
            words=word_weights(as_read(model.config, query.text) or query.text, label, logits_of),
            **passages,
            **model.evidence({name: values[0] for name, values in output.details.items()}, query.target),
        )
