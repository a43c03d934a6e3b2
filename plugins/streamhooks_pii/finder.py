"""Finds names and addresses in finished texts, with a model that runs off the event loop."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import partial

import anyio
import regex

from streamhooks.policy import Hit, TextCache
from streamhooks_classifier.batching import Batcher
from streamhooks_classifier.models import load_model, require_extra
from streamhooks_pii.addresses import find_addresses
from streamhooks_pii.names import find_names, tag_with_second_look
from streamhooks_pii.numbering import PLACEHOLDER
from streamhooks_pii.tagger import Tag, Tagger, Word

_EXTRA = "names"
_MOST_REMEMBERED = 100_000  # sentences and their tagged words together
# The model reads a line or a sentence at a time. A short word before a stop may be abbreviated.
_SENTENCE = regex.compile(r"\S.*?(?:(?<=\p{Ll}{5}\.|[!?])(?=\s)|$)", regex.MULTILINE)
# The model cannot be interrupted, so a huge sentence would keep every other run waiting. It is
# read in stretches, which end at punctuation if they can, or else between words.
_STRETCH = regex.compile(r"(?=\S)(?:.{1,1000}$|.{500,999}[,;.](?=\s)|.{500,1000}\b|.{1000})")
_LETTER = regex.compile(r"\p{L}")
# Placeholders stand for what is hidden already, and an email address is a kind of its own.
_NOT_JUDGED = regex.compile(rf"{PLACEHOLDER.pattern}|(?<![\w.+-])[\w.+-]{{1,64}}@[\w-]+\.[\w.-]*\w")
_BLANKED = "\ufffc"


class Finder:
    """Finds the `kinds`, apart from the `allowed` values. It works within its `lifespan`."""

    def __init__(
        self, model: str, kinds: Collection[str], threshold: float, allowed: Iterable[str]
    ) -> None:
        require_extra(_EXTRA)
        self._model = model
        self._kinds = kinds
        self._threshold = threshold
        self._allowed = {_wording(value) for value in allowed}
        self._cache: TextCache[list[Word]] = TextCache(_MOST_REMEMBERED)
        self._batcher = Batcher(self._load)

    def lifespan(self) -> AbstractAsyncContextManager[None]:
        return self._batcher.lifespan()

    async def find(self, texts: Sequence[str]) -> list[list[Hit]]:
        """The hits in each text."""
        texts, known = await anyio.to_thread.run_sync(self._look_up, texts)
        new = [sentence for sentence, words in known.items() if words is None]
        known.update(zip(new, await self._batcher.run_all(new), strict=True))
        return await anyio.to_thread.run_sync(lambda: [self._hits(text, known) for text in texts])

    def _look_up(self, texts: Sequence[str]) -> tuple[list[str], dict[str, list[Word] | None]]:
        plain = [_with_plain_letters(text) for text in texts]
        sentences = (sentence for text in plain for _, sentence in _sentences(text))
        return plain, self._remembered(sentences)

    def _remembered(self, sentences: Iterable[str]) -> dict[str, list[Word] | None]:
        return {sentence: self._cache.get(self._cache.key(sentence)) for sentence in sentences}

    def _load(self) -> Tag:
        model = load_model(self._model, "token-classification", extra=_EXTRA)
        tagger: Tag = Tagger(model, self._model, self._kinds)
        if "name" in self._kinds:
            tagger = partial(tag_with_second_look, tagger, self._threshold)

        def tag(sentences: list[str]) -> list[list[Word]]:
            # Each kind has a check of its own, so a sentence is often in the queue twice.
            known = self._remembered(sentences)
            new = [sentence for sentence, words in known.items() if words is None]
            for sentence, words in zip(new, tagger(new), strict=True):
                self._cache.put(self._cache.key(sentence), words, 1 + len(words))
                known[sentence] = words
            return [known[sentence] or [] for sentence in sentences]

        return tag

    def _hits(self, text: str, known: dict[str, list[Word] | None]) -> list[Hit]:
        judged = _NOT_JUDGED.sub(lambda found: _BLANKED * len(found[0]), text)
        words = [
            replace(word, start=offset + word.start, end=offset + word.end)
            for offset, sentence in _sentences(text)
            for word in known[sentence] or ()
            if judged[offset + word.start] != _BLANKED
        ]
        hits = []
        in_address = bytearray(len(text))  # streets and towns are often named after people
        for address in find_addresses(judged, words):
            end = address.sure_end
            if "address" in self._kinds:
                end = address.end
                hits.append(Hit("address", address.start, address.end))
            in_address[address.start : end] = b"\1" * (end - address.start)
        if "name" in self._kinds:
            outside = [word for word in words if not in_address[word.start]]
            hits += find_names(judged, outside, self._threshold)
        hits.sort(key=lambda hit: hit.start)
        return [hit for hit in hits if not self.is_allowed(hit.label, text[hit.start : hit.end])]

    def is_allowed(self, kind: str, value: str) -> bool:
        """An allowed address may be given without its last parts, such as the country."""
        wording = _wording(value)
        if kind == "address":
            return any(allowed[: len(wording)] == wording for allowed in self._allowed)
        return wording in self._allowed


def _sentences(text: str) -> list[tuple[int, str]]:
    """What the model is to read, each with its offset."""
    return [
        (sentence.start() + stretch.start(), stretch[0].rstrip())
        for sentence in _SENTENCE.finditer(text)
        for stretch in _STRETCH.finditer(sentence[0])
        if _LETTER.search(stretch[0])
    ]


def _with_plain_letters(text: str) -> str:
    """Turn full-width and styled letters and digits into plain ones, with no offset moved."""
    if text.isascii():
        return text
    return "".join(map(_plain_letter, text))


def _plain_letter(character: str) -> str:
    if unicodedata.category(character) == "Cs":
        return "\ufffd"  # half of a surrogate pair, which JSON allows and tokenizers refuse
    plain = unicodedata.normalize("NFKC", character)
    return plain if len(plain) == 1 else character


def _wording(value: str) -> tuple[str, ...]:
    """The words of a value, whatever their case and whatever stands between them."""
    return tuple(regex.findall(r"[^\W_]+", unicodedata.normalize("NFKC", value).casefold()))
