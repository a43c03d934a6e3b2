"""Remembers what the model said of recent sentences, since each turn sends the history again."""

from __future__ import annotations

import hashlib
import threading
from collections import OrderedDict

from streamhooks_pii.tagger import Word

_MOST_SENTENCES = 20_000
_MOST_WORDS = 100_000  # a list of names has hundreds in a sentence


class TagCache:
    """It outlives a run, so it keeps digests and offsets, and no text. Any thread may use it."""

    def __init__(self) -> None:
        self._words: OrderedDict[bytes, list[Word]] = OrderedDict()
        self._word_count = 0
        self._lock = threading.Lock()

    def get(self, sentence: str) -> list[Word] | None:
        key = _digest(sentence)
        with self._lock:
            if key in self._words:
                self._words.move_to_end(key)
            return self._words.get(key)

    def put(self, sentence: str, words: list[Word]) -> None:
        key = _digest(sentence)
        with self._lock:
            self._word_count += len(words) - len(self._words.get(key, ()))
            self._words[key] = words
            while len(self._words) > _MOST_SENTENCES or self._word_count > _MOST_WORDS:
                _, oldest = self._words.popitem(last=False)
                self._word_count -= len(oldest)


def _digest(sentence: str) -> bytes:
    return hashlib.sha256(sentence.encode()).digest()
