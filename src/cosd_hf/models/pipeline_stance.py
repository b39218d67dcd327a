"""The `stance-detection` pipeline. It serves any stance model and imports none of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import Pipeline

from .errors import StanceError, shown
from .explanations import Explanation, word_weights
from .inputs import CHARACTERS_PER_TOKEN, Inputs, check_target_fits
from .labels import STANCE_IDS, STANCES

WINDOW = 2048  # Rows sorted by length together; a lazy input is read no further ahead than this.
Pair = tuple[str, str]


class StancePipeline(Pipeline):
    """Is this text in favor of the target, against it, or neither?

    ```python
    detect = pipeline("stance-detection")
    detect("Turbines ruin the coast.", target="wind power")
    ```

    One text or dict gives one result, a list or tuple gives a list, and any other iterable gives a lazy iterator.
    """

    _load_tokenizer = False  # The model brings its own.
    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False

    def __init__(self, model: Any, tokenizer: Any = None, **kwargs: Any) -> None:
        if model.tokenizer is None:
            model.tokenizer = tokenizer
        self._choose_dtype = kwargs.get("dtype", "auto") == "auto"
        kwargs.pop("local_files_only", None)
        super().__init__(model=model.eval(), tokenizer=model.tokenizer, **kwargs)

    def _sanitize_parameters(
        self, truncation: Any = None, padding: Any = None, num_workers: Any = None, **options: Any
    ) -> tuple[dict[str, Any], ...]:
        """`truncation`, `padding` and `num_workers` come from tools written for stock pipelines; we need none."""
        unknown = set(options) - {"target", "explain", "batch_size"}
        if unknown:
            raise TypeError(f"Unknown option {unknown.pop()!r}. Expected target, explain or batch_size.")
        return options, {}, {}

    def __call__(self, inputs: Any, target: str | None = None, **kwargs: Any) -> Any:
        options = {"batch_size": self._batch_size, **self._preprocess_params, **self._sanitize_parameters(**kwargs)[0]}
        options["target"] = target if target is not None else options.get("target")
        if isinstance(inputs, Mapping) and isinstance(inputs.get("text"), list):  # A batch of `datasets.map`.
            names = [name for name in ("text", "target", "text_pair") if name in inputs]
            inputs = [dict(zip(names, row, strict=True)) for row in zip(*(inputs[n] for n in names), strict=True)]
        if hasattr(inputs, "iterrows"):  # Iterating over a DataFrame would give its column names.
            inputs = inputs.to_dict("records")
        elif hasattr(inputs, "tolist"):  # An array or a Series.
            inputs = inputs.tolist()
        if isinstance(inputs, torch.utils.data.Dataset) and not isinstance(inputs, Iterable):
            inputs = map(inputs.__getitem__, range(len(inputs)))  # type: ignore[arg-type]
        if isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable):
            return next(self._results([inputs], **options))
        results = self._results(inputs, **options)
        return list(results) if isinstance(inputs, list | tuple) else results

    def resolve(self, item: Any, target: str | None = None) -> Pair:
        """An input's text and target. Its own target comes first, then `target`, then the model's only one."""
        text = item
        if isinstance(item, Mapping):
            if "text" not in item:
                raise StanceError(f"no 'text' among the keys {list(item)}. Pass {{'text': ..., 'target': ...}}.")
            text, target = item["text"], item.get("target") or item.get("text_pair") or target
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
        check_target_fits(self.model.config, self.tokenizer, target)
        return text, target

    def _results(
        self, items: Iterable[Any], target: str | None, batch_size: int | None, explain: bool = False
    ) -> Iterator[dict[str, Any]]:
        pairs = (self._resolve_at(index, item, target) for index, item in enumerate(items))
        while window := list(islice(pairs, WINDOW)):
            results = self.classify(window, batch_size)
            for pair, result in zip(window, results, strict=True):
                yield {**result, "explanation": self._explain(pair, result["label"])} if explain else result

    def _resolve_at(self, index: int, item: Any, target: str | None) -> Pair:
        try:
            return self.resolve(item, target)
        except StanceError as error:
            raise StanceError(f"input {index}: {error}") from None

    def classify(self, pairs: Sequence[Pair], batch_size: int | None = None) -> list[dict[str, Any]]:
        """The results for pairs that `resolve` gave."""
        inputs = self.preprocess(pairs)
        results = self.postprocess(self._logits(inputs, batch_size))
        unseen = {target: self.model.is_unseen(target) for target in {target for _, target in pairs}}
        return [
            {**result, "target": target, "truncated": cut, "unseen_target": unseen[target]}
            for result, (_, target), cut in zip(results, pairs, inputs.truncated.tolist(), strict=True)
        ]

    def preprocess(self, pairs: Sequence[Pair]) -> Inputs:
        return self.model.prepare([text for text, _ in pairs], [target for _, target in pairs])

    def _forward(self, batch: dict[str, Tensor]) -> Any:
        # Autocast leaves the weights in float32, so a model that has served on a GPU can still be saved exactly.
        half = self._choose_dtype and self.device.type == "cuda" and self.model.dtype == torch.float32
        with torch.no_grad(), torch.autocast(self.device.type, torch.float16, enabled=half):
            return self.model(**batch)

    def _logits(self, inputs: Inputs, batch_size: int | None = None) -> Tensor:
        if self.model.training:
            self.model.eval()
        batches = list(inputs.by_length(self.device, batch_size))
        # Results stay on the device until the window ends, so a GPU runs while the next batch is padded.
        logits = torch.cat([self._forward(inputs.batch(rows, self.device))["logits"] for rows in batches])
        return logits.float().cpu()[np.concatenate(batches).argsort()]

    def postprocess(self, logits: Tensor) -> list[dict[str, Any]]:
        return [
            {"label": STANCES[row.index(max(row))], "score": max(row), "scores": dict(zip(STANCES, row, strict=True))}
            for row in logits.softmax(1).tolist()
        ]

    def _explain(self, pair: Pair, label: str) -> Explanation:
        text, target = pair
        output = self._forward(self.preprocess([pair]).batch([0], self.device))

        def by_stance(scores: Tensor) -> dict[str, float]:
            return {stance: float(scores[STANCE_IDS[stance]]) for stance in self.model.config.stances}

        def logits_of(texts: list[str]) -> Tensor:
            return self._logits(self.preprocess([(each, target) for each in texts]))

        read = text.strip()[: self.model.config.max_text_length * CHARACTERS_PER_TOKEN]
        return Explanation(
            label=label,
            logits=by_stance(output["logits"][0]),
            contributions=dict(zip(self.model.part_names, map(by_stance, output["parts"][0]), strict=True)),
            words=word_weights(read, STANCE_IDS[label], logits_of),
            **self.model.evidence({name: values[0] for name, values in output["details"].items()}, target),
        )

    def save_pretrained(self, save_directory: str | Path, **kwargs: Any) -> None:
        self.model.save_pretrained(save_directory, **kwargs)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> Any:
        return self.model.push_to_hub(repo_id, **kwargs)
