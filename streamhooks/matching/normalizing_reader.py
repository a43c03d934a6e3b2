"""Reads text as a person sees it, while it streams.

The text is split into tokens, and each token is kept, folded or left out. A token that reaches the
end of what has arrived, and could still grow, waits for more. So the result is the same wherever
the text was cut. Every such token has a greatest length, so little ever waits.

Markdown is not parsed, since whether a `*` opens emphasis may depend on the end of the paragraph.
A marker is left out wherever it could open or close some.
"""

from __future__ import annotations

import html
import re
from functools import lru_cache
from html.entities import html5
from typing import TYPE_CHECKING, NamedTuple

from streamhooks._util.fast_paths import fast_path
from streamhooks.matching.folding import INVISIBLE, JOINING, UNSPACED, fold, unicode_pattern
from streamhooks.matching.pieces import Piece

if TYPE_CHECKING:
    import regex

_LONGEST_TOKEN = 32  # a longer run of markers or of marks is a drawing, and is kept as it is
_MOST_REMEMBERED = 16_384  # characters in a table

MARKERS = "*_~`"
# Common characters that always stand for themselves, as the inside of a character class: most of
# ASCII, the long dash, the middle dot, angle and curly double quotes, the lines of boxes, and
# Chinese ideographs with their stops and brackets.
_PLAIN = (
    r"\t-\r -%'-)+-\[\]^a-}\u2014\u00b7\u00ab\u00bb\u201c\u201d\u2500-\u257f"
    r"\u3001\u3002\u3008-\u3011\u4e00-\u9fff"
)
#: The full-width forms of `!(),:;?`, which Chinese has in every sentence.
WIDE_PUNCTUATION = frozenset("\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f")

# The common letters of Greek and Cyrillic. Each is folded into one letter, so a run is one token.
_SIMPLE_LETTERS = "".join(map(chr, [*range(0x3AC, 0x3CF), *range(0x410, 0x452)]))

_MARKDOWN_TOKENS = rf"""
    (?P<markers>[{MARKERS}][{MARKERS}{INVISIBLE}]{{0,{_LONGEST_TOKEN - 1}}})
  | \\(?P<escaped>[!-/:-@\[-`{{-~])
  | (?P<entity>&(?:\#[0-9]{{1,7}}|\#[xX][0-9a-fA-F]{{1,6}}|[A-Za-z0-9]{{2,31}});)
  | (?P<unfinished>(?:\\|&\#?[A-Za-z0-9]{{0,31}})\Z)
  |
"""
_WORD_CHARACTER = rf"(?![{UNSPACED}])[\p{{L}}\p{{N}}\p{{M}}]"
_FOREIGN_LETTER = r"(?![\x00-\x7f\p{Han}])\p{L}"
_NO_EMPHASIS = re.compile(r"(?<!~)~(?!~)")
_NO_EMPHASIS_IN_A_WORD = re.compile(r"(?<!~)~(?!~)|_")


class Reading(NamedTuple):
    """One way to read a text."""

    markdown: bool
    ignores_accents: bool
    folds_look_alikes: bool = True
    #: Punctuation that stays as it is, since folding it would make no difference to any pattern.
    unfolded: frozenset[str] = frozenset()

    def fold(self, cluster: str) -> str:
        if cluster in self.unfolded:
            return cluster
        return fold(cluster, self.ignores_accents, self.folds_look_alikes)


class Emphasis(NamedTuple):
    """A run of markers that was left out."""

    start: int
    end: int
    markers: str


@lru_cache(maxsize=64)
def _tokens(markdown: bool, accentable: str) -> regex.Pattern[str]:
    follower = f"[{JOINING}{INVISIBLE}]"
    return unicode_pattern(
        rf"""(?xs)
        {_MARKDOWN_TOKENS if markdown else ""}
        (?P<plain>[{_PLAIN}]+(?!{follower}|\Z))
      | (?P<letters>[{_PLAIN}{_SIMPLE_LETTERS}]+(?!{follower}|\Z))
      | (?P<invisible>[{INVISIBLE}]+)
      | (?P<cluster>
            (?:[{accentable}{JOINING}]|{_FOREIGN_LETTER})
            {follower}{{0,{_LONGEST_TOKEN - 1}}}
        )
      | (?P<other>.)
        """
    )


@lru_cache(maxsize=128)
def special_characters(unfolded: frozenset[str]) -> re.Pattern[str]:
    """Finds a character that may not be read as it is written."""
    return re.compile(f"[^{_PLAIN}{''.join(unfolded)}]")


@lru_cache(maxsize=64)
def _simple_folds(reading: Reading) -> dict[int, str]:
    return {ord(letter): reading.fold(letter) for letter in _SIMPLE_LETTERS}


class _InStep(dict[int, str | None]):
    """A table for `str.translate`, of the characters that are each read as one character.

    It deletes any other: one that may be markup, that may join its neighbour, or that is read as
    more or fewer. So a text that keeps its length has none of those.
    """

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._find_special = special_characters(reading.unfolded).match

    def __missing__(self, code: int) -> str | None:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        seen = self[code] = self._as_seen(chr(code))
        return seen

    def _as_seen(self, character: str) -> str | None:
        if not self._find_special(character):
            return character
        if self._reading.markdown and character in MARKERS + "\\&":
            return None
        if unicode_pattern(f"[{JOINING}{INVISIBLE}]").match(character):
            return None
        seen = self._reading.fold(character)
        return seen if len(seen) == 1 else None


_in_step = lru_cache(maxsize=16)(_InStep)


@lru_cache(maxsize=_MOST_REMEMBERED)
def _may_take_marks(character: str) -> bool:
    return bool(unicode_pattern(_FOREIGN_LETTER).match(character))


class NormalizingReader:
    """A `Reader`. It may begin in the middle of a text: at `start`, after the character `previous`.

    The ASCII letters in `accentable` wait for a mark that may follow them. Any other is given out
    at once, and a mark after it stays a character of its own.
    """

    def __init__(
        self, reading: Reading, accentable: str, start: int = 0, previous: str = " "
    ) -> None:
        self.safe = start
        self.previous = previous  # the last character that was given out
        self.is_in_long_run = False
        self.emphasis: list[Emphasis] = []  # in what the latest call has read
        self._reading = reading
        self._tokens = _tokens(reading.markdown, accentable)
        self._accentable = accentable
        self._in_step = _in_step(reading)
        self._unread = ""

    def finish(self) -> list[Piece]:
        return self.feed("", is_last=True)

    def feed(self, text: str, *, is_last: bool = False) -> list[Piece]:
        text = self._unread + text
        self.emphasis = []
        pieces = None if is_last else self._read_in_step(text)
        return self._read_tokens(text, is_last) if pieces is None else pieces

    @fast_path
    def _read_in_step(self, text: str) -> list[Piece] | None:
        """Most text in any language is read character for character, and needs no tokens."""
        seen = text.translate(self._in_step)
        if len(seen) != len(text) or not text:
            return None
        last = text[-1]
        if last in self._accentable or _may_take_marks(last):
            seen, self._unread = seen[:-1], last
            if not seen:
                return []
        else:
            self._unread = ""
        start = self.safe
        self.safe += len(seen)
        self.previous = seen[-1]
        self.is_in_long_run = False
        return [Piece(seen, start, self.safe)]

    def _read_tokens(self, text: str, is_last: bool) -> list[Piece]:
        pieces = _Pieces()
        read_to = 0
        for token in self._tokens.finditer(text):
            kind, end = token.lastgroup, token.end()
            if end == len(text) and not is_last and kind in ("markers", "unfinished", "cluster"):
                break
            seen = self._as_seen(token, following=text[end : end + 1] or " ")
            if seen:
                pieces.add(seen, self.safe + read_to, self.safe + end)
                self.previous = seen[-1]
            if kind == "entity":  # to Markdown, a marker after it follows punctuation
                self.previous = ";"
            read_to = end
        self.safe += read_to
        self._unread = text[read_to:]
        return pieces.joined()

    def _as_seen(self, token: regex.Match[str], following: str) -> str:
        kind, raw = token.lastgroup, token[0]
        was_in_long_run = self.is_in_long_run
        self.is_in_long_run = kind in ("markers", "cluster") and len(raw) == _LONGEST_TOKEN
        match kind:
            case "markers":
                visible = self._reading.fold(raw)
                if was_in_long_run or self.is_in_long_run:
                    return visible
                kept = _without_emphasis(visible, self.previous, following)
                if not kept:
                    start, end = token.span()
                    self.emphasis.append(Emphasis(self.safe + start, self.safe + end, visible))
                return kept
            case "cluster" if was_in_long_run and self.is_in_long_run:
                return self._reading.fold(raw) or raw
            case "cluster" | "other":
                return self._reading.fold(raw)
            case "letters":
                return raw.translate(_simple_folds(self._reading))
            case "escaped":
                return token["escaped"]
            case "entity":
                decoded = html.unescape(raw) if raw[1] == "#" else html5.get(raw[1:])
                return raw if decoded is None else self._reading.fold(decoded)
            case "invisible":
                return ""
        return raw


def _without_emphasis(markers: str, previous: str, following: str) -> str:
    """What is left of a run of markers between two characters, as in `2 * 3` and `snake_case`."""
    if previous.isspace() and following.isspace():
        return markers
    is_in_a_word = all(map(unicode_pattern(_WORD_CHARACTER).match, (previous, following)))
    return "".join((_NO_EMPHASIS_IN_A_WORD if is_in_a_word else _NO_EMPHASIS).findall(markers))


class _Pieces:
    """Makes one piece of neighbours that are each as long as their raw text."""

    def __init__(self) -> None:
        self._runs: list[tuple[Piece, list[str]]] = []
        self._in_step_to = -1

    def add(self, text: str, start: int, end: int) -> None:
        is_in_step = len(text) == end - start
        if is_in_step and start == self._in_step_to:
            piece, texts = self._runs[-1]
            piece.end = end
            texts.append(text)
        else:
            self._runs.append((Piece("", start, end), [text]))
        self._in_step_to = end if is_in_step else -1

    def joined(self) -> list[Piece]:
        for piece, texts in self._runs:
            piece.text = "".join(texts)
        return [piece for piece, _ in self._runs]
