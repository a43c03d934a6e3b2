"""Remembers what the model said of recent sentences, since each turn sends the history again."""

from __future__ import annotations

import hashlib
import threading
from collections import OrderedDict

from streamhooks_pii.tagger import Word

_MOST_SENTENCES = 20_000


class TagCache:
    """It outlives a run, so it keeps digests and offsets, and no text. Any thread may use it."""

    def __init__(self) -> None:
        self._words: OrderedDict[bytes, list[Word]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, sentence: str) -> list[Word] | None:
        key = _digest(sentence)
        with self._lock:
            if key in self._words:
                self._words.move_to_end(key)
            return self._words.get(key)

    def put(self, sentence: str, words: list[Word]) -> None:
        with self._lock:
            self._words[_digest(sentence)] = words
            if len(self._words) > _MOST_SENTENCES:
                self._words.popitem(last=False)


def _digest(sentence: str) -> bytes:
    return hashlib.sha256(sentence.encode()).digest()
