"""The language that a card names."""

from collections import Counter
from collections.abc import Iterable

import stopwordsiso

from ..models.words import words_of

_SHARE = 0.1  # Of all words. Below it, a language's stop words may be there by chance.


def main_language(texts: Iterable[str]) -> str | None:
    """The ISO 639-1 code of the language whose stop words are the most frequent, if any are frequent."""
    counts = Counter(word for text in texts for word in words_of(text))
    found = {code: sum(counts[word] for word in stopwordsiso.stopwords(code)) for code in sorted(stopwordsiso.langs())}
    best = max(found, key=found.__getitem__)
    return best if found[best] > _SHARE * counts.total() else None
