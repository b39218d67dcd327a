"""What `tokenizer(text, target)` gave, read back as text and target.

Stock code knows nothing of hypotheses or topics. Reading its tokens back lets a model prepare the row as it always
does, and so give the answer of our own pipeline.
"""

import re
from itertools import groupby

from torch import Tensor
from transformers import PreTrainedTokenizerBase

from .errors import StanceError
from .inputs import TOKENIZER_LOCK, Query

_UNKNOWN = "\U0001fb00"  # A symbol that no vocabulary has, so it becomes the unknown token again.
_PROBE = "Don't @ann: it's naïve (see a.b/c)."
MARKUP = re.compile(r"& ?#? ?\w+ ?;|< ?/? ?\w+[^<>]*>")  # HTML, also with the spaces that a tokenizer adds.
USE_OURS = "Use pipeline('stance-detection'), or make the inputs with model.collate(rows)."


def read_back(tokenizer: PreTrainedTokenizerBase, ids: Tensor, mask: Tensor, only_target: str | None) -> list[Query]:
    if int(ids.max()) >= len(tokenizer):
        raise StanceError("These tokens come from a larger tokenizer than the model's. Set model.tokenizer to it.")
    frame = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
    queries = []
    for row, kept in zip(ids.tolist(), mask.tolist(), strict=True):
        tokens = (token for token, keep in zip(row, kept, strict=True) if keep)
        parts = [_decode(tokenizer, list(run)) for framing, run in groupby(tokens, frame.__contains__) if not framing]
        if len(parts) == 1 and only_target:
            parts.append(only_target)
        if len(parts) != 2:
            raise StanceError(
                "Each row needs a text and a target: tokenizer(text, target), or {'text': ..., 'text_pair': target} "
                "in a text-classification pipeline."
            )
        queries.append(Query(*parts))
    return queries


def keeps_words(tokenizer: PreTrainedTokenizerBase) -> bool:
    """Whether a text that is read back has the words that it had. WordPiece, for one, drops accents and adds spaces."""
    with TOKENIZER_LOCK:
        ids = tokenizer(_PROBE, add_special_tokens=False)["input_ids"]
    return _decode(tokenizer, ids).lower() == _PROBE.lower()


def can_read(tokenizer: PreTrainedTokenizerBase, word: str) -> bool:
    """A word with a character that the tokenizer lacks would not come back."""
    with TOKENIZER_LOCK:
        return tokenizer.unk_token_id not in tokenizer(word, add_special_tokens=False)["input_ids"]


def _decode(tokenizer: PreTrainedTokenizerBase, ids: list[int]) -> str:
    text = tokenizer.decode(ids, clean_up_tokenization_spaces=False).strip()
    return text.replace(tokenizer.unk_token, _UNKNOWN) if tokenizer.unk_token else text
