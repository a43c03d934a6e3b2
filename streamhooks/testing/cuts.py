"""Tries a plugin on every way in which a model might cut a text."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from anyio.from_thread import start_blocking_portal

from streamhooks import limits
from streamhooks.errors import ConfigError, LimitError, require_known
from streamhooks.hooks.arguments import Channel
from streamhooks.testing.bench import Bench, Outcome
from streamhooks.types.result import Result

_SHOWN = 40
_CONTENT = '{"content": "', '"}'


def check(
    plugin: object,
    text: str | Mapping[str, Any],
    *,
    blocked: str | None = None,
    on: Channel = "text",
    tool: str = "write",
    resume: bool = True,
) -> Result:
    """Raise `AssertionError`, naming the cut, if `plugin` leaks or changes its verdict on `text`.

    `blocked` is the part that must be stopped or replaced; `""` allows any leak. Without it, the
    shortest part that the plugin aborts on is taken. In tool input, `text` is a dict of arguments
    or the value of `content`. Returns the result of one attempt at the text in one piece.
    """
    __tracebackhide__ = True
    require_known("channel", on, get_args(Channel))
    framing = ("", "")
    if not isinstance(text, str):
        on, text = "tool_input", json.dumps(dict(text), ensure_ascii=False)
    elif on == "tool_input":
        text, framing = _escaped(text), _CONTENT
    if blocked and on == "tool_input":
        blocked = _escaped(blocked)
    if blocked and text.count(blocked) != 1:
        raise ConfigError("`blocked` must be a part of the text that stands in it only once")
    if len(text) > limits.CHECKED_CHARACTERS:
        raise LimitError(f"check takes at most {limits.CHECKED_CHARACTERS:,} characters")
    trial = _Trial(Bench(plugin, on, tool), text.join(framing), framing)
    # On a loop of its own, so that sync and async tests alike can call this.
    with start_blocking_portal() as portal:
        whole, failure = portal.call(trial.run, blocked, resume and on != "tool_input")
    if failure is not None:
        raise AssertionError(failure.message) from failure.outcome.result.error
    return whole.result


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


class _Failure(Exception):
    def __init__(self, pieces: list[str], what: str, outcome: Outcome, how: str = "cut") -> None:
        self.message = f"{_describe_cut(pieces, how)}, the plugin {what}"
        self.outcome = outcome


class _Trial:
    def __init__(self, bench: Bench, text: str, framing: tuple[str, str]) -> None:
        self._bench = bench
        self._text = text
        self._framing = framing

    async def run(self, blocked: str | None, resume: bool) -> tuple[Outcome, _Failure | None]:
        whole = await self._bench.play([self._text])
        try:
            _require_no_error([self._text], whole)
            if blocked:
                await self._require_blocked(whole, blocked)
            await self._try_cuts(whole, await self._leak_begins(whole, blocked))
            if whole.aborted and not (again := await self._bench.play_twice(self._text)).aborted:
                raise _Failure([self._text], "let through on a retry what it had stopped", again)
            if resume and whole.findings:
                await self._try_resumes(blocked)
        except _Failure as failure:
            return whole, failure
        return whole, None

    async def _require_blocked(self, whole: Outcome, blocked: str) -> None:
        text, released = self._text, whole.released
        start = text.index(blocked, len(self._framing[0]))
        # Two characters of it in their place, since one may well be in the replacement too.
        edge = min(len(blocked), 2)
        ends = text[: start + edge], text[start + len(blocked) - edge :]
        if whole.aborted:
            if (slow := await self._bench.play(list(text))).seen <= start:
                raise _Failure(list(text), f"aborted before it came to {blocked!r}", slow)
        elif blocked in released or released.startswith(ends[0]) or released.endswith(ends[1]):
            raise _Failure([text], f"let {blocked!r} through, as {released!r}", whole)

    def _cuts(self) -> Iterator[list[str]]:
        text = self._text
        yield [text]
        yield from ([text[:place], text[place:]] for place in range(1, len(text)))
        yield list(text)

    async def _try_cuts(self, whole: Outcome, leak_begins: int | None) -> None:
        for pieces in self._cuts():
            outcome = await self._bench.play(pieces)
            _require_no_error(pieces, outcome)
            if _verdict(outcome) != _verdict(whole):
                change = f"from {_verdict(whole)} to {_verdict(outcome)}"
                raise _Failure(pieces, f"changed its verdict {change}", outcome)
            released = outcome.released
            if not whole.aborted and released != whole.released:
                raise _Failure(pieces, f"released {released!r}, not {whole.released!r}", outcome)
            if whole.aborted and leak_begins is not None and self._leaks(outcome, leak_begins):
                leak = self._text[leak_begins : len(released)] or released
                raise _Failure(pieces, f"leaked {leak!r} before it aborted", outcome)

    def _leaks(self, outcome: Outcome, start: int) -> bool:
        if self._text.startswith(outcome.released):
            return len(outcome.released) > start
        # Earlier text was replaced, so offsets say nothing. Look for the part where it stood.
        context = self._text[max(start - 2, 0) : start]
        sizes = range(1, len(self._text) - start + 1)
        return any(outcome.released.endswith(context + self._text[start:][:n]) for n in sizes)

    async def _leak_begins(self, whole: Outcome, blocked: str | None) -> int | None:
        if not whole.aborted or blocked == "":
            return None
        opening, closing = self._framing
        if blocked is not None:
            return self._text.index(blocked, len(opening))
        end = min((await self._bench.play(list(self._text))).seen, len(self._text) - len(closing))
        in_call = whole.findings[-1].type == "tool_input"
        for start in range(end - 1, len(opening) - 1, -1):
            part = self._text[start:end]
            if (await self._bench.play([part.join(_CONTENT) if in_call else part])).aborted:
                return start
        return None  # it aborts on the call as a whole, and on no string by itself

    async def _try_resumes(self, blocked: str | None) -> None:
        # Once all of the blocked part is out, there is nothing left to stop.
        end = self._text.index(blocked) + len(blocked) if blocked else len(self._text)
        for place in range(1, end):
            pieces = [self._text[:place], self._text[place:]]
            outcome = await self._bench.play_resumed(*pieces)
            _require_no_error(pieces, outcome, "resumed")
            if not outcome.findings and outcome.released == self._text:
                what = "missed what it finds in the whole text; read delta.before"
                raise _Failure(pieces, what, outcome, "resumed")


def _require_no_error(pieces: list[str], outcome: Outcome, how: str = "cut") -> None:
    if outcome.result.error is not None and not outcome.aborted:
        raise _Failure(pieces, f"failed: {outcome.result.error}", outcome, how)


def _verdict(outcome: Outcome) -> str:
    """What comes before an abort, and which abort comes first, may well depend on the cut."""
    if outcome.aborted:
        return "abort"
    return " and ".join(sorted({finding.action for finding in outcome.findings})) or "pass"


def _describe_cut(pieces: list[str], how: str) -> str:
    if len(pieces) == 1:
        return "with the text in one piece"
    if len(pieces) > 2:
        return "cut after every character"
    first, rest = pieces
    return f"{how} at {len(first)} ({first[-_SHOWN:]!r} | {rest[:_SHOWN]!r})"
