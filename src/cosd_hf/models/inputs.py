"""Texts and targets to padded batches. Training, prediction and export all go through here."""

import string
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .configuration_stance import StanceConfig
from .errors import StanceError
from .labels import target_key

TOKENS_PER_BATCH = {"cpu": 1024, "gpu": 16384}
CHARACTERS_PER_TOKEN = 32  # More than real text has; it spares the tokenizer most of a huge cell.
_TEXTS_PER_CALL = 4096  # The tokenizer's Python lists take far more memory than our arrays.


def hypotheses_for(config: StanceConfig, target: str) -> list[str]:
    # One spelling, so that case and spacing cannot change a result. Capitals scored better than lower case.
    spelling = _clean(string.capwords(target_key(target)))
    return [wording.replace("{target}", spelling) for wording in config.hypotheses]


def check_target_fits(config: StanceConfig, tokenizer: Any, target: str) -> None:
    """A target is never cut, so it may take up only half of the input."""
    room = config.max_text_length // 2
    for hypothesis in hypotheses_for(config, target):
        if len(hypothesis.encode()) > room and len(tokenizer.tokenize(hypothesis)) > room:
            raise StanceError(f"the target {target[:40]!r}... is longer than {room} tokens. Shorten it.")


def _clean(text: str) -> str:
    """The same however line ends and accents were saved. Half an emoji, from cut-off JSON, would stop the tokenizer."""
    return unicodedata.normalize("NFC", " ".join(text.split()).encode("utf-8", "ignore").decode())


class Inputs:
    """Tokenised rows, kept unpadded. Each row has one sequence for each encoder pass.

    Attributes:
        lengths: [rows, passes] tokens in each sequence.
        truncated: [rows] whether the text was cut.
        extras: Further model inputs with one entry a row, such as topic shares.
    """

    def __init__(self, config: StanceConfig, tokenizer: Any, texts: Sequence[str], targets: Sequence[str]) -> None:
        self.extras: dict[str, Tensor] = {}
        self._pad_id = tokenizer.pad_token_id or 0
        limit = config.max_text_length * CHARACTERS_PER_TOKEN
        wordings = {target: hypotheses_for(config, target) for target in set(targets)}
        sequences: list[Any] = []
        for text, target in zip(texts, targets, strict=True):
            text = _clean(text.strip()[:limit])
            if config.pooling == "target_attention":
                sequences += [text, wordings[target][0]]
            else:
                sequences += [(text, hypothesis) for hypothesis in wordings[target]]
        chunks = [
            _tokenize(tokenizer, sequences[start : start + _TEXTS_PER_CALL], config.max_text_length)
            for start in range(0, len(sequences), _TEXTS_PER_CALL)
        ]
        self._tokens = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
        self.lengths = self._tokens.pop("lengths").reshape(len(texts), -1)
        self.truncated = self._tokens.pop("cut").reshape(len(texts), -1).any(1) | [len(t) > limit for t in texts]
        self._starts = self.lengths.cumsum().reshape(self.lengths.shape) - self.lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def batch(self, rows: Any, device: torch.device | None = None) -> dict[str, Tensor]:
        """The model's arguments for these rows; tokens are [rows, passes, length]."""
        rows = np.asarray(rows)
        positions = np.arange(self.lengths[rows].max())
        mask = positions < self.lengths[rows][..., None]
        index = (self._starts[rows][..., None] + positions) * mask
        arrays = {"attention_mask": mask}
        for name, values in self._tokens.items():
            arrays[name] = np.where(mask, values[index], self._pad_id if name == "input_ids" else 0)
        tensors = {name: torch.from_numpy(values).long() for name, values in arrays.items()}
        tensors |= {name: values[rows] for name, values in self.extras.items()}
        return {name: values.to(device) for name, values in tensors.items()}

    def by_length(self, device: torch.device, max_rows: int | None = None) -> Iterator[np.ndarray]:
        """Row numbers in batches of similar length and bounded token count, so that little is padding."""
        budget = TOKENS_PER_BATCH["cpu" if device.type == "cpu" else "gpu"]
        longest = self.lengths.max(1)
        order = np.argsort(-longest, kind="stable")
        start = 0
        while start < len(order):
            size = max_rows or max(1, budget // (longest[order[start]] * self.lengths.shape[1]))
            yield order[start : start + size]
            start += size


def _tokenize(tokenizer: Any, sequences: list[Any], limit: int) -> dict[str, np.ndarray]:
    # A post that spells out "[SEP]" is text, not a separator.
    options = {"truncation": "only_first", "return_attention_mask": False, "split_special_tokens": True}
    encoded = dict(tokenizer(sequences, max_length=limit + 1, **options))  # The extra token shows what does not fit.
    cut = np.array([len(ids) > limit for ids in encoded["input_ids"]])
    if cut.any():
        rows = np.flatnonzero(cut)
        for name, shortened in tokenizer([sequences[row] for row in rows], max_length=limit, **options).items():
            for row, values in zip(rows, shortened, strict=True):
                encoded[name][row] = values
    flat = {name: np.fromiter(chain.from_iterable(values), np.int32) for name, values in encoded.items()}
    return {**flat, "lengths": np.array([len(ids) for ids in encoded["input_ids"]]), "cut": cut}
