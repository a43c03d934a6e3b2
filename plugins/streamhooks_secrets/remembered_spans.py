"""Spares a scan of the history that an agent sends again with each request."""

from __future__ import annotations

import hashlib
import threading
from collections import OrderedDict

from streamhooks_pii.vault import Find, Span

_MOST_SPANS = 100_000  # a text counts as one more


class RememberedSpans:
    """A `find` that remembers its answers for recent texts. It keeps digests, and no text."""

    def __init__(self, find: Find) -> None:
        self._find = find
        self._spans: OrderedDict[bytes, tuple[Span, ...]] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()  # clients on several threads may share a plugin

    def __call__(self, text: str) -> tuple[Span, ...]:
        digest = hashlib.sha256(text.encode(errors="surrogatepass")).digest()
        with self._lock:
            if digest in self._spans:
                self._spans.move_to_end(digest)
                return self._spans[digest]
        spans = tuple(self._find(text))
        with self._lock:
            if digest not in self._spans:
                self._spans[digest] = spans
                self._size += len(spans) + 1
            while self._size > _MOST_SPANS:
                self._size -= len(self._spans.popitem(last=False)[1]) + 1
        return spans
