"""The plugin that enforces a scanner."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Sequence
from typing import Any, get_args

from streamhooks._util.lists import as_list
from streamhooks.errors import ConfigError, require_known
from streamhooks.hooks.arguments import Channel, Delta, Passage
from streamhooks.hooks.specs import hookimpl
from streamhooks.hooks.verdicts import Hold, Verdict
from streamhooks.matching.pieces import View
from streamhooks.matching.scans import TextScan
from streamhooks.policy.action import Action, ActionName
from streamhooks.policy.passages import scan_passage
from streamhooks.policy.scanner import Scanner


class Policy:
    """A plugin that keeps what `scanner` finds from the consumer.

        Policy(CardNumbers(), action="redact", replacement="[card]")

    It holds back exactly the text that the scan has not called safe. It watches the channels in
    `on`. `view` is one view or several, which say what the scanner is to see; by default that is
    text as it is written, and each decoded string of a tool call. `action` is "retry", "stop",
    "redact" or "warn", as in `Action`. `name` is the plugin's name in findings and in `shadow`.
    """

    def __init__(
        self,
        scanner: Scanner,
        *,
        on: Channel | Iterable[Channel] = ("text", "tool_input"),
        view: View | Iterable[View] | None = None,
        action: ActionName = "retry",
        correction: str | None = None,
        replacement: str = "[redacted]",
        name: str | None = None,
    ) -> None:
        self._channels = _checked_channels(on)
        self._views: list[View] = as_list(view)
        self._scanner = scanner
        _require_method(scanner, "a scanner", "scan")
        for each in self._views:
            _require_method(each, "a view", "reader")
        self._action = Action(action, correction=correction or None, replacement=replacement)
        self._holds = self._action.holds
        self._state_key = f"scan of policy {id(self)}"  # a plugin may lend one `state` to several
        self.name = name

    @hookimpl
    def stream_delta(self, delta: Delta, state: dict[str, Any]) -> Any:
        scan = state.get(self._state_key)
        if scan is None:
            if delta.type not in self._channels:
                return None
            scan = state[self._state_key] = self._open_scan(delta)
        hits = scan.feed(delta.text)
        hold = Hold(scan.safe) if self._holds else None
        if hits or scan.unfinished:
            return self._answer(hits or self._early_hits(scan, delta.type), delta, hold)
        return hold

    @hookimpl
    def stream_passage_end(self, passage: Passage, state: dict[str, Any]) -> Any:
        scan = state.get(self._state_key)
        hits = [] if scan is None else scan.finish() or self._early_hits(scan, passage.type)
        return self._answer(hits, passage, None)

    def _early_hits(self, scan: TextScan[Any], channel: Channel) -> Sequence[Any]:
        """An abort need not wait for the end of a hit that is certain."""
        return scan.unfinished if self._action.aborts(channel) else ()

    # `Guard` and `Judge` each change one or two of these.

    def _open_scan(self, first: Delta) -> TextScan[Any]:
        return scan_passage(self._scanner, first, view=self._views)

    def _answer(self, hits: Sequence[Any], place: Delta | Passage, hold: Hold | None) -> Any:
        if self._action.aborts(place.type):
            hits = hits[:1]
        verdicts = [*(self._verdict(hit, place) for hit in hits), hold]
        return [verdict for verdict in verdicts if verdict is not None]

    def _verdict(self, hit: Any, place: Delta | Passage) -> Verdict | None:
        return self._action.verdict(
            f"matched {hit.label}".rstrip(),
            place.type,
            rule=hit.label or None,
            span=(hit.start, hit.end),
            score=hit.score,
        )


def _checked_channels(on: Channel | Iterable[Channel]) -> frozenset[Channel]:
    channels = as_list(on)
    if not channels:
        raise ConfigError("`on` needs at least one channel")
    for channel in channels:
        require_known("channel", channel, get_args(Channel))
    return frozenset(channels)


def _require_method(target: object, what: str, method: str) -> None:
    function = getattr(target, method, None)
    if not callable(function):
        kind = type(target).__name__
        raise ConfigError(f"{what} is an object with a {method}() method, which {kind} lacks")
    if inspect.isclass(target) and inspect.isfunction(inspect.getattr_static(target, method)):
        raise ConfigError(f"{what} is an object; pass {target.__name__}(), not the class")
