"""Words that say nothing of a topic, in the languages that the posts are in."""

from collections import Counter

import stopwordsiso
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

_OF_RETWEETS = {"rt"}
_SHARE = 0.05  # Of all words. A language's own stop words make up several times as much of its texts.


def stop_words_for(counts: Counter[str]) -> set[str]:
    """One language's list would take real words from another, so each must earn its place on the words still left."""
    lists = {language: set(stopwordsiso.stopwords(language)) for language in sorted(stopwordsiso.langs())}
    lists["en"] = set(ENGLISH_STOP_WORDS)  # The other English list has words such as "good" and "free".
    found = set(_OF_RETWEETS)
    while True:
        best = max((words - found for words in lists.values()), key=lambda words: sum(counts[word] for word in words))
        if sum(counts[word] for word in best) <= _SHARE * counts.total():
            return found
        found |= best
