"""Where values stand in a text, and the search for them in slices."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from operator import itemgetter
from typing import Any, TypeAlias, TypeVar

from streamhooks.policy import Scan

T = TypeVar("T")

Span: TypeAlias = tuple[str, int, int]  # the kind of a value, its start and its end
Work: TypeAlias = Generator[None, None, T]  # for a `Pacer`, which may pause it at each `yield`
Find: TypeAlias = Callable[[str], Work[list[Span]]]  # gives the spans in a text

_SLICE_LENGTH = 512  # a matcher that has seen little text may take milliseconds for this much


def slices(text: str) -> Iterator[str]:
    return (text[at : at + _SLICE_LENGTH] for at in range(0, len(text), _SLICE_LENGTH))


def scanned(scan: Scan, text: str, kind_of: Callable[[Any], str]) -> Work[list[Span]]:
    """What a new scan finds in a text, in order. `kind_of` gives the kind of a hit."""
    spans: list[Span] = []
    for piece in slices(text):
        if hits := scan.feed(piece):
            spans += [(kind_of(hit), hit.start, hit.end) for hit in hits]
        yield
    spans += [(kind_of(hit), hit.start, hit.end) for hit in scan.finish() or ()]
    return in_order(spans)


def in_order(spans: Iterable[Span]) -> list[Span]:
    """Leftmost first, and then longest first."""
    return sorted(sorted(spans, key=itemgetter(2), reverse=True), key=itemgetter(1))


def merge_overlapping(spans: Iterable[Span]) -> Iterator[Span]:
    """Sort the spans, and join those that overlap. A joined span has the kind of its first."""
    last: Span | None = None
    for span in in_order(spans):
        if last is None:
            last = span
        elif span[1] >= last[2]:
            yield last
            last = span
        elif span[2] > last[2]:
            last = last[0], last[1], span[2]
    if last is not None:
        yield last
