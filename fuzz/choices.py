"""Makes decisions from a fuzzer's bytes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import AnyStr, TypeVar

T = TypeVar("T")


class Choices:
    def __init__(self, data: bytes) -> None:
        self._bytes = iter(data)

    def below(self, limit: int) -> int:
        """0 once the bytes have run out."""
        value = next(self._bytes, 0)
        return (value if limit <= 256 else value << 8 | next(self._bytes, 0)) % limit

    def one_of(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]


def cut(whole: AnyStr, size: int) -> list[AnyStr]:
    return [whole[start : start + size] for start in range(0, len(whole), size)]
