"""Masks the requests of one run."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Iterator, Sequence
from typing import TYPE_CHECKING

import anyio
import regex

from streamhooks import Detector, Guard, Request
from streamhooks_pii.escapes import with_json_decoded
from streamhooks_pii.numbering import Numbering
from streamhooks_pii.vault import Find, Span, Vault

if TYPE_CHECKING:
    from streamhooks_pii.finder import Finder

_NAME_PART = regex.compile(r"\p{Lu}[\p{L}\p{M}]{2,}")  # not an initial, or a particle such as "van"


def pattern_finder(guard: Guard | None, detectors: Sequence[Detector]) -> Find:
    """A guard builds its automaton as it reads, so the threads that mask take turns."""
    if guard is None:
        return lambda text: ()
    lock = threading.Lock()

    def find(text: str) -> list[Span]:
        with lock:
            return [(detectors[m.pattern].name, m.start, m.end) for m in guard.find(text)]

    return find


class Masking:
    """`vault` has the placeholders of the run that begins with `request`."""

    def __init__(self, request: Request, find_patterns: Find, finder: Finder | None) -> None:
        self.vault = Vault(
            self._find, Numbering(request), word_kinds=["name", "name_part"], read=with_json_decoded
        )
        self._find_patterns = find_patterns
        self._finder = finder
        self._found_by_model: dict[str, list[Span]] = {}

    def mask(self, request: Request) -> Request | Awaitable[Request]:
        if self._finder is None:
            return self.vault.mask(request)
        return self._mask_with_model(self._finder, request)

    async def _mask_with_model(self, finder: Finder, request: Request) -> Request:
        texts = await anyio.to_thread.run_sync(self.vault.unread, request)
        self._found_by_model = {
            text: [(hit.label, hit.start, hit.end) for hit in hits]
            for text, hits in zip(texts, await finder.find(texts), strict=True)
        }
        return await anyio.to_thread.run_sync(self.vault.mask, request)

    def _find(self, text: str) -> Iterator[Span]:
        yield from self._find_patterns(text)
        if self._finder is not None:
            yield from self._found_by_model[text]
            yield from _parts_of_names(text, self._found_by_model[text], self._finder)


def _parts_of_names(text: str, spans: Sequence[Span], finder: Finder) -> Iterator[Span]:
    """Given these, the vault masks "Berg" wherever it stands, which the model often misses."""
    for kind, start, end in spans:
        if kind == "name":
            for part in _NAME_PART.finditer(text, start, end):
                if not finder.is_allowed(kind, part[0]):
                    yield "name_part", *part.span()
