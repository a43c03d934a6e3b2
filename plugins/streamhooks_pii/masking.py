"""Masks the requests of one run."""

from __future__ import annotations

from collections.abc import Awaitable, Iterator, Sequence
from typing import TYPE_CHECKING

import regex

from streamhooks import Detector, Guard, Request
from streamhooks.policy import Pacer, TextCache
from streamhooks_pii.numbering import Numbering
from streamhooks_pii.spans import Find, Span, Work, scanned
from streamhooks_pii.vault import Places, Vault

if TYPE_CHECKING:
    from streamhooks_pii.finder import Finder

_NAME_PART = regex.compile(r"\p{Lu}[\p{L}\p{M}]{2,}")  # not an initial, or a particle such as "van"


def pattern_finder(guard: Guard | None, detectors: Sequence[Detector]) -> Find:
    def find(text: str) -> Work[list[Span]]:
        if guard is None:
            return []
        return (yield from scanned(guard.scan(), text, lambda match: detectors[match.pattern].name))

    return find


class Masking:
    """`vault` has the placeholders of the run that begins with `request`."""

    def __init__(
        self,
        request: Request,
        find_patterns: Find,
        finder: Finder | None,
        cache: TextCache[Places],
    ) -> None:
        self.vault = Vault(
            self._find,
            cache,
            Numbering(request),
            word_kinds=["name", "name_part"],
            decodes_json=True,
        )
        self._find_patterns = find_patterns
        self._finder = finder
        self._found_by_model: dict[str, list[Span]] = {}

    def mask(self, request: Request) -> Work[Request | Awaitable[Request]]:
        if self._finder is None:
            return (yield from self.vault.mask(request))
        return self._mask_with_model(self._finder, request)

    async def _mask_with_model(self, finder: Finder, request: Request) -> Request:
        texts = await Pacer().run(self.vault.unread(request))
        self._found_by_model = {
            text: [(hit.label, hit.start, hit.end) for hit in hits]
            for text, hits in zip(texts, await finder.find(texts), strict=True)
        }
        return await Pacer().run(self.vault.mask(request))

    def _find(self, text: str) -> Work[list[Span]]:
        spans = yield from self._find_patterns(text)
        if self._finder is not None:
            spans += self._found_by_model[text]
            spans += _parts_of_names(text, self._found_by_model[text], self._finder)
        return spans


def _parts_of_names(text: str, spans: Sequence[Span], finder: Finder) -> Iterator[Span]:
    """Given these, the vault masks "Berg" wherever it stands, which the model often misses."""
    for kind, start, end in spans:
        if kind == "name":
            for part in _NAME_PART.finditer(text, start, end):
                if not finder.is_allowed(kind, part[0]):
                    yield "name_part", *part.span()
