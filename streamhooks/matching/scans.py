"""What all scans have in common, so that one can be wrapped around another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeVar, cast


class Found(Protocol):
    """A `Match` or a `Hit`: a frozen dataclass with these fields, and perhaps more."""

    @property
    def label(self) -> str: ...

    @property
    def start(self) -> int: ...

    @property
    def end(self) -> int: ...

    @property
    def score(self) -> float | None: ...


F = TypeVar("F", bound=Found)
F_co = TypeVar("F_co", bound=Found, covariant=True)


class TextScan(Protocol[F_co]):
    """The state of a search through one text."""

    @property
    def safe(self) -> int:
        """Nothing that is still unreported can begin before this offset. It never decreases."""

    @property
    def unfinished(self) -> Sequence[F_co]:
        """What is certain to be found but is not reported, with its span so far.

        An abort need not wait for it, as it would for the end of `sk-\\w+`.
        """

    def feed(self, text: str, /) -> Sequence[F_co]:
        """Take the next piece, and return what is now final."""

    def finish(self) -> Sequence[F_co]:
        """End the text, and return the rest."""


def moved(found: F, start: int, end: int) -> F:
    return cast(F, replace(cast(Any, found), start=start, end=end))
