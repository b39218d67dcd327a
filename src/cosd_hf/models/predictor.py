"""Texts and targets to probabilities. The pipeline, the commands and the reports all predict through this."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .errors import CheckpointError, StanceError, shown
from .explanations import Explanation, word_weights
from .inputs import Query, TokenizedRows, as_read, check_target_fits
from .modeling_stance import StanceModel

WINDOW = 2048  # Rows sorted by length together; a lazy input is read no further ahead than this.
GPU_SLICE = 512
Backend = Callable[[dict[str, Tensor]], Tensor]  # A batch to its logits, in place of the torch model.


class Prediction(NamedTuple):
    probabilities: list[float]
    truncated: bool
    unseen_target: bool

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
        half: On a CUDA GPU, run a float32 model's encoder in float16.
    """

    def __init__(self, model: StanceModel, *, half: bool = True, backend: Backend | None = None) -> None:
        self.model, self.half, self.backend = model, half, backend

    @property
    def device(self) -> torch.device:
        return self.model.device

    def query(self, text: object, target: object = None) -> Query:
        """Checked, and with the model's only target if none is named."""
        if not isinstance(text, str) or not text.strip():
            raise StanceError(f"the text is {shown(text)}. Pass a string that is not empty.")
        if target is None:
            target = self.model.config.only_target
        if isinstance(target, list | tuple):
            raise StanceError("target= is one target. For several, pass a list of {'text': ..., 'target': ...}.")
        if not isinstance(target, str) or not target.strip():
            raise StanceError(
                f"the target is {shown(target)}. Say what the stance is about, as in target='wind power'."
            )
        check_target_fits(self.model.config, self.model.tokenizer, target)
        return Query(text, target)

    def predict(self, queries: Iterable[Query], batch_size: int | None = None) -> Iterator[Prediction]:
        queries = iter(queries)
        while window := list(islice(queries, WINDOW)):
            unseen = {target: self.model.known.is_unseen(target) for target in {each.target for each in window}}
            probabilities, truncated = [], []
            for rows in self._prepared(window):
                probabilities += self._logits(rows, batch_size).softmax(1).tolist()
                truncated += rows.truncated.tolist()
            yield from map(Prediction, probabilities, truncated, (unseen[each.target] for each in window))

    def _prepared(self, queries: Sequence[Query]) -> Iterator[TokenizedRows]:
        """While a GPU works on one slice, a thread tokenises the next. A CPU has no idle time to fill."""
        if self.device.type == "cpu" or len(queries) <= GPU_SLICE:
            yield self.model.prepare(queries)
        else:
            with ThreadPoolExecutor(1) as thread:
                slices = (queries[i : i + GPU_SLICE] for i in range(0, len(queries), GPU_SLICE))
                yield from thread.map(self.model.prepare, slices)

    def _forward(self, batch: dict[str, Tensor]) -> Any:
        # Autocast leaves the weights in float32, so a model that has served on a GPU can still be saved exactly.
        half = self.half and self.device.type == "cuda" and self.model.dtype == torch.float32
        with torch.no_grad(), torch.autocast(self.device.type, torch.float16, enabled=half):
            return self.model(**batch)

    def _logits(self, rows: TokenizedRows, batch_size: int | None = None) -> Tensor:
        if self.model.training:
            self.model.eval()
        device, run = self.device, self.backend or (lambda batch: self._forward(batch).logits)
        batches = list(rows.by_length(device, batch_size))
        # Results stay on the device until the window ends, so a GPU runs while the next batch is padded.
        logits = torch.cat([run(rows.batch(each, device)) for each in batches])
        return logits.float().cpu()[np.concatenate(batches).argsort()]

    def explain(self, query: Query, label: int) -> Explanation:
        model, names = self.model, self.model.config.label_set.names
        output = self._forward(model.prepare([query]).batch([0], self.device))

        def by_class(scores: Tensor) -> dict[str, float]:
            return {names[index]: float(scores[index]) for index in model.config.trained_ids}

        def logits_of(texts: list[str]) -> Tensor:
            return self._logits(model.prepare([query._replace(text=text) for text in texts]))

        return Explanation(
            label=names[label],
            logits=by_class(output.logits[0]),
            contributions=dict(zip(model.scorers, map(by_class, output.parts[0]), strict=True)),
            words=word_weights(as_read(model.config, query.text) or query.text, label, logits_of),
            **model.evidence({name: values[0] for name, values in output.details.items()}, query.target),
        )
