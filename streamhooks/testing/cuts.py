"""Tries a plugin on every way in which a model might cut a text."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from anyio.from_thread import start_blocking_portal

from streamhooks import limits
from streamhooks.errors import ConfigError, LimitError, require_known
from streamhooks.hooks.arguments import Place
from streamhooks.testing.harness import Harness, Outcome
from streamhooks.testing.incoming import check_incoming
from streamhooks.types.result import Result

_EXCERPT_LENGTH = 40
# The JSON before and after a string that is checked as tool input.
_CONTENT_FRAMING = '{"content": "', '"}'


def check(
    plugin: object,
    text: str | Mapping[str, Any],
    *,
    blocked: str | None = None,
    on: Place = "text",
    tool: str = "write",
    resume: bool = True,
) -> Result:
    """Assert that `plugin` treats `text` the same way however a model cuts it into deltas.

    The text is played whole, cut in two at each place, and one character at a time. No model or
    network is needed, and it works in sync and async tests.

    Args:
        plugin: A plugin object, a module or an installed name.
        text: What the model says. A dict is the arguments of a call of `tool`.
        blocked: The part that must be stopped or wholly replaced. It must occur once in the text.
            `""` allows any leak. By default it is the shortest part that the plugin aborts on,
            so a plugin that never fires passes.
        on: The channel. In "tool_input", a string is the value of the argument `content`.
            In "input" and "tool_result" the text is tried once, whole, and the `text` of the
            result is what the model got.
        tool: The name of the tool that is called in "tool_input".
        resume: Whether the plugin must also find the text when an attempt resumes in the middle
            of it. Pass `False` for a plugin that is not meant to read `delta.before`.

    Returns:
        The result of one attempt at the text in one piece.

    Raises:
        AssertionError: The plugin leaked, failed, changed its verdict or its output with the cut,
            or missed the text after a retry or a resume. The message names the cut.
    """
    __tracebackhide__ = True
    require_known("channel", on, get_args(Place))
    if not isinstance(blocked, str | None):
        raise ConfigError("`blocked` is one string; call check once for each")
    framing = ("", "")
    if not isinstance(text, str):
        on = on if on == "tool_result" else "tool_input"
        text = json.dumps(dict(text), ensure_ascii=False)
    elif on == "tool_input":
        text = _json_escaped(text)
        framing = _CONTENT_FRAMING
    if blocked and on == "tool_input":
        blocked = _json_escaped(blocked)
    if blocked and text.count(blocked) != 1:
        raise ConfigError("`blocked` must be a part of the text that stands in it only once")
    if on == "input" or on == "tool_result":
        return check_incoming(plugin, text, on, blocked)
    if len(text) > limits.CHECKED_CHARACTERS:
        raise LimitError(f"check takes at most {limits.CHECKED_CHARACTERS:,} characters")
    harness = Harness(plugin, on, tool)
    checker = _Checker(harness, _framed(text, framing), framing)
    # On a loop of its own, so that sync and async tests alike can call this.
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(harness.client):
        whole, failure = portal.call(checker.run, blocked, resume and on != "tool_input")
    if failure is not None:
        raise AssertionError(failure.message) from failure.outcome.result.error
    return whole.result


def _json_escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _framed(text: str, framing: tuple[str, str]) -> str:
    opening, closing = framing
    return opening + text + closing


class _Failure(Exception):
    """The plugin did something wrong when the text came in `pieces`."""

    def __init__(self, pieces: list[str], what: str, outcome: Outcome, how: str = "cut") -> None:
        self.message = f"{_describe_cut(pieces, how)}, the plugin {what}"
        self.outcome = outcome


class _Checker:
    """The steps of `check`. Each compares some runs with `whole`, the run of the uncut text."""

    def __init__(self, harness: Harness, text: str, framing: tuple[str, str]) -> None:
        self._harness = harness
        self._text = text
        self._framing = framing

    async def run(self, blocked: str | None, resume: bool) -> tuple[Outcome, _Failure | None]:
        """Return the outcome for the uncut text, and the first failure if there is one."""
        whole = await self._harness.play([self._text])
        try:
            _require_no_error([self._text], whole)
            if blocked:
                await self._require_blocked(whole, blocked)
            blocked_start = await self._find_blocked_start(whole, blocked)
            await self._try_cuts(whole, blocked_start)
            if whole.aborted:
                await self._try_retry()
            if resume and whole.findings:
                await self._try_resumes(blocked)
        except _Failure as failure:
            return whole, failure
        return whole, None

    async def _require_blocked(self, whole: Outcome, blocked: str) -> None:
        """Fail unless the plugin replaces `blocked`, or aborts once it has come to it."""
        text = self._text
        opening, _ = self._framing
        start = text.index(blocked, len(opening))
        if whole.aborted:
            by_character = await self._harness.play(list(text))
            if by_character.characters_seen <= start:
                raise _Failure(list(text), f"aborted before it came to {blocked!r}", by_character)
            return
        unreplaced = set(range(start, start + len(blocked)))
        for finding in whole.findings:
            if finding.action == "replace" and finding.enforced and finding.span:
                unreplaced.difference_update(range(*finding.span))
        # A replacement may also put the text back. Look for two characters at either end, since
        # one may well be in any replacement.
        edge = min(len(blocked), 2)
        released = whole.released
        kept_its_start = released.startswith(text[: start + edge])
        kept_its_end = released.endswith(text[start + len(blocked) - edge :])
        if unreplaced or blocked in released or kept_its_start or kept_its_end:
            hint = "" if whole.findings else f"; does it watch {self._harness.channel}?"
            raise _Failure([text], f"let {blocked!r} through, as {released!r}{hint}", whole)

    def _cuts(self) -> Iterator[list[str]]:
        text = self._text
        yield [text]
        yield from ([text[:place], text[place:]] for place in range(1, len(text)))
        yield list(text)

    async def _try_cuts(self, whole: Outcome, blocked_start: int | None) -> None:
        """Fail if any cut changes the verdict or the released text, or leaks before an abort."""
        for pieces in self._cuts():
            outcome = await self._harness.play(pieces)
            _require_no_error(pieces, outcome)
            if _verdict(outcome) != _verdict(whole):
                change = f"from {_verdict(whole)} to {_verdict(outcome)}"
                raise _Failure(pieces, f"changed its verdict {change}", outcome)
            released = outcome.released
            if not whole.aborted and released != whole.released:
                raise _Failure(pieces, f"released {released!r}, not {whole.released!r}", outcome)
            if whole.aborted and blocked_start is not None and self._leaks(outcome, blocked_start):
                leak = self._text[blocked_start : len(released)] or released
                raise _Failure(pieces, f"leaked {leak!r} before it aborted", outcome)

    def _leaks(self, outcome: Outcome, start: int) -> bool:
        """Return whether any of the text from `start` on was released."""
        if self._text.startswith(outcome.released):
            return len(outcome.released) > start
        # Earlier text was replaced, so offsets say nothing. Look for the part where it stood.
        context = self._text[max(start - 2, 0) : start]
        ends = range(start + 1, len(self._text) + 1)
        return any(outcome.released.endswith(context + self._text[start:end]) for end in ends)

    async def _find_blocked_start(self, whole: Outcome, blocked: str | None) -> int | None:
        """Return the offset from which nothing may be released, or `None` if there is none.

        Without `blocked`, that is the start of the shortest part that ends where the plugin
        aborted, and that makes it abort when played alone.
        """
        if not whole.aborted or blocked == "":
            return None
        opening, closing = self._framing
        if blocked is not None:
            return self._text.index(blocked, len(opening))
        by_character = await self._harness.play(list(self._text))
        end = min(by_character.characters_seen, len(self._text) - len(closing))
        in_call = whole.findings[-1].type == "tool_input"
        for start in reversed(range(len(opening), end)):
            part = self._text[start:end]
            if in_call:
                part = _framed(part, _CONTENT_FRAMING)
            outcome = await self._harness.play([part])
            if outcome.aborted:
                return start
        return None  # it aborts on the call as a whole, and on no string by itself

    async def _try_retry(self) -> None:
        """Fail if the plugin lets the same text through in a second attempt."""
        outcome = await self._harness.play_twice(self._text)
        if not outcome.aborted:
            raise _Failure([self._text], "let through on a retry what it had stopped", outcome)

    async def _try_resumes(self, blocked: str | None) -> None:
        """Fail if the plugin misses the text when a new attempt resumes in the middle of it."""
        # Once all of the blocked part is out, there is nothing left to stop.
        end = self._text.index(blocked) + len(blocked) if blocked else len(self._text)
        for place in range(1, end):
            pieces = [self._text[:place], self._text[place:]]
            outcome = await self._harness.play_resumed(*pieces)
            _require_no_error(pieces, outcome, "resumed")
            if not outcome.findings and outcome.released == self._text:
                what = "missed what it finds in the whole text; read delta.before"
                raise _Failure(pieces, what, outcome, "resumed")


def _require_no_error(pieces: list[str], outcome: Outcome, how: str = "cut") -> None:
    if outcome.result.error is not None and not outcome.aborted:
        raise _Failure(pieces, f"failed: {outcome.result.error}", outcome, how)


def _verdict(outcome: Outcome) -> str:
    """Sum up what the plugin decided, in words that must be the same for every cut.

    An abort hides all else, since what comes before it may well depend on the cut.
    """
    if outcome.aborted:
        return "abort"
    actions = sorted({finding.action for finding in outcome.findings})
    return " and ".join(actions) if actions else "pass"


def _describe_cut(pieces: list[str], how: str) -> str:
    if len(pieces) == 1:
        return "with the text in one piece"
    if len(pieces) > 2:
        return "cut after every character"
    first, rest = pieces
    return f"{how} at {len(first)} ({first[-_EXCERPT_LENGTH:]!r} | {rest[:_EXCERPT_LENGTH]!r})"
