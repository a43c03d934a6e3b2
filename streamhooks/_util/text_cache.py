"""Remembers what was worked out about a text, since each turn of a conversation sends it again."""

from __future__ import annotations

import hashlib
import os
import threading
from collections import OrderedDict
from typing import Generic, TypeVar

T = TypeVar("T")


class TextCache(Generic[T]):
    """A bounded cache that outlives runs, and so keeps digests in place of texts.

    Store only what follows from the texts in the key alone, and quotes none of them, such as
    offsets. The entries that were used least recently go once all sizes add up to more than
    `capacity`. Any thread may use it.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._size = 0
        self._entries: OrderedDict[bytes, tuple[T, int]] = OrderedDict()
        self._lock = threading.Lock()
        # A plain digest of a short text, such as a phone number, is undone by trying them all.
        self._salted = hashlib.sha256(os.urandom(32))

    def __len__(self) -> int:
        return len(self._entries)

    def key(self, *texts: str) -> bytes:
        """A digest of the texts that means nothing outside this cache."""
        digest = self._salted.copy()
        for text in texts:
            digest.update(text.encode("utf-8", "surrogatepass"))
            digest.update(b"\xff")  # which UTF-8 never has
        return digest.digest()

    def get(self, key: bytes) -> T | None:
        with self._lock:
            entry = self._entries.get(key)
            if entry is None:
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def put(self, key: bytes, value: T, size: int = 1) -> None:
        """A value that is larger than the whole cache is not kept."""
        if size > self._capacity:
            return
        with self._lock:
            if old := self._entries.pop(key, None):
                self._size -= old[1]
            self._entries[key] = value, size
            self._size += size
            while self._size > self._capacity:
                _, (_, freed) = self._entries.popitem(last=False)
                self._size -= freed
