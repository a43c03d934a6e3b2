"""Finds refused URLs in text that arrives in pieces.

The scan judges one opener after another. It holds text from the start of a URL until the URL's
head is complete, so the path of an allowed URL streams. It passes over text only when that text is
refused, and so cannot miss a link that hides in another.
"""

from __future__ import annotations

from dataclasses import dataclass

import regex

from streamhooks.policy import Hit
from streamhooks_links import syntax
from streamhooks_links.allow_list import AllowList
from streamhooks_links.openers import ALL_OPENERS, URL_OPENERS

#: How far past the start of an opener the scan reads. What is not settled by then is refused.
#: This bounds the work for each character, and fits in the text that is kept across a seam.
HEAD_CHARACTERS = 2000

_HOST = regex.compile(r"(?ai)(?:https?:|ftp:|wss?:)?/*(?:[a-z0-9][a-z0-9-]*\.?)*+")


@dataclass(frozen=True, slots=True)
class LinkScanner:
    allowed: AllowList

    def scan(self) -> LinkScan:
        return LinkScan(self.allowed)


@dataclass(slots=True)
class _Refusal:
    """A refused URL whose end has not come yet."""

    label: str
    start: int
    end: syntax.Pattern
    latest_end: int | None
    open_parentheses: int = 0


class LinkScan:
    """`_position` and local offsets count in `_text`, and all others from the first `feed`."""

    def __init__(self, allowed: AllowList) -> None:
        self.safe = 0
        self._allowed = allowed
        self._text = ""  # what is still needed
        self._dropped = 0  # the length of all before it
        self._position = 0  # where the search goes on
        self._host_end = 0  # of the last bare URL that passed
        # Where the values end that passed as a whole, such as those of `srcset`. A redaction that
        # took such a value's closing quote away would add text to it that nobody has judged.
        self._value_ends: list[int] = []
        self._refusal: _Refusal | None = None
        self._is_finished = False

    def feed(self, text: str) -> list[Hit]:
        done = max(self._position - 1, 0)  # patterns look behind by one character
        self._text = self._text[done:] + text
        self._dropped += done
        self._position -= done
        hits: list[Hit] = []
        while True:
            if self._refusal is None:
                if not self._judge_next_opener():
                    return hits
            elif hit := self._find_end(self._refusal):
                hits.append(hit)
                self._refusal = None
            else:
                return hits

    def finish(self) -> list[Hit]:
        self._is_finished = True
        return self.feed("")

    def _judge_next_opener(self) -> bool:
        """Return whether it was judged. If not, more text is needed, and `safe` is up to date."""
        text = self._text
        opener = ALL_OPENERS.find(text, self._position)
        if opener is None:
            self._position = len(text)
            return self._wait(len(text))
        self._position = opener.start()
        if opener.partial:
            held = URL_OPENERS.find(text, self._position)
            return self._wait(held.start() if held else len(text))
        if opener.lastgroup == "www" and self._dropped + opener.start() < self._host_end:
            return self._pass()
        kind = syntax.SYNTAXES[opener.lastgroup or ""]
        limit = opener.start() + HEAD_CHARACTERS
        if kind.lead is None:
            return self._judge_url(kind.places[""], opener.start(), limit, is_bare=True)
        lead = kind.lead.match(text, opener.end(), limit + 1)
        assert lead is not None  # every lead may be empty
        if lead.end() > limit:
            return self._refuse(syntax.AFTER_LONG_LEAD, limit, limit + 1)
        if lead.end() == len(text) and not self._is_finished:
            return self._wait(len(text))
        if lead["mark"] is None:
            return self._pass()
        return self._judge_url(kind.places[lead["mark"]], lead.end(), limit, is_bare=False)

    def _judge_url(self, place: syntax.Place, start: int, limit: int, *, is_bare: bool) -> bool:
        text = self._text
        body = place.body.match(text, start, limit + 1)
        assert body is not None  # every body may be empty
        head = body[0]
        if settled := place.settled and place.settled.search(head):
            head = head[: settled.end()]
        elif body.end() > limit:
            return self._refuse(place, start, body.end(), label="too-long")
        elif body.end() == len(text) and not self._is_finished:
            return self._wait(start)
        elif not text.startswith(place.closer, body.end()):
            return self._pass()
        elif (
            not is_bare and place.settled is None and self._dropped + body.end() in self._value_ends
        ):
            return self._pass()  # it is the end of a value that has passed
        if place.refuses(self._allowed, head):
            # A user name may contain what would otherwise end the URL.
            return self._refuse(place, start, start + max(head.rfind("@"), 0) + 1)
        if is_bare and (host := _HOST.match(head)):
            self._host_end = self._dropped + start + host.end()
        elif place.settled is None:
            self._value_ends = [*self._value_ends_after(start), self._dropped + body.end()]
        return self._pass()

    def _value_ends_after(self, start: int) -> set[int]:
        return {end for end in self._value_ends if end > self._dropped + start}

    def _wait(self, held_from: int) -> bool:
        self.safe = self._dropped + held_from
        return False

    def _pass(self) -> bool:
        self._position += 1
        return True

    def _refuse(self, place: syntax.Place, start: int, least_end: int, label: str = "") -> bool:
        self.safe = self._dropped + start
        latest_end = min(self._value_ends_after(start), default=None)
        self._refusal = _Refusal(label or place.label, self.safe, place.end, latest_end)
        self._position = least_end
        if latest_end is not None:
            self._position = min(least_end, latest_end - self._dropped)
        return True

    def _find_end(self, refusal: _Refusal) -> Hit | None:
        text = self._text
        # A match closer to the end than this may turn out otherwise once more text has come.
        certain = len(text) if self._is_finished else len(text) - syntax.END_LOOKAHEAD
        is_last_chance = self._is_finished
        if refusal.latest_end is not None and refusal.latest_end - self._dropped <= certain:
            certain, is_last_chance = refusal.latest_end - self._dropped, True
        reach = certain + syntax.END_LOOKAHEAD + 1
        while (end := refusal.end.search(text, self._position, reach)) and end.start() <= certain:
            if end.lastgroup == "skip":
                refusal.open_parentheses += end[0] == "("
                self._position = end.end()
            elif refusal.open_parentheses and end[0].startswith(")"):
                refusal.open_parentheses -= 1
                self._position = end.start() + 1
            else:
                self._position = end.start()
                break
        else:
            self._position = certain if is_last_chance else max(self._position, certain)
            if not is_last_chance:
                return None
        return Hit(refusal.label, refusal.start, self._dropped + self._position)
