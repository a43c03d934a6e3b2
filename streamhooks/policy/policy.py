"""The plugin that enforces a scanner."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, get_args

from streamhooks._util.lists import as_list
from streamhooks.errors import ConfigError, require_known
from streamhooks.hooks.arguments import Delta, Passage, Place, Screened
from streamhooks.hooks.slicing import sliceable
from streamhooks.hooks.specs import hookimpl
from streamhooks.hooks.verdicts import Hold, Pending, Verdict
from streamhooks.matching.excerpts import Excerpt
from streamhooks.matching.pieces import View
from streamhooks.matching.scans import TextScan
from streamhooks.policy.action import Action, ActionName
from streamhooks.policy.model_scanner import ModelScanner
from streamhooks.policy.passages import scan_passage, scan_units
from streamhooks.policy.scanner import Scanner


class Policy:
    """A plugin that keeps what `scanner` finds from the consumer.

        Policy(CardNumbers(), action="redact", replacement="[card]")

    It holds back exactly the text that the scan has not called safe. It watches the channels in
    `on`, which may also have "input" and "tool_result" for what goes in to the model. `view` is one
    view or several, which say what the scanner is to see; by default that is text as it is written,
    and each decoded string of JSON. `action` is "retry", "stop", "redact" or "warn", as in
    `Action`. `name` is the plugin's name in findings and in `shadow`.
    """

    def __init__(
        self,
        scanner: Scanner | ModelScanner,
        *,
        on: Place | Iterable[Place] = ("text", "tool_input"),
        view: View | Iterable[View] | None = None,
        action: ActionName = "retry",
        correction: str | None = None,
        replacement: str = "[redacted]",
        name: str | None = None,
    ) -> None:
        self._places = _checked_places(on)
        self.screens = self._places & frozenset(get_args(Screened))
        self._views: list[View] = as_list(view)
        self._scanner = scanner
        self.returns_pending = isinstance(scanner, ModelScanner)
        if not self.returns_pending:
            _require_method(scanner, "a scanner", "scan")
        for each in self._views:
            _require_method(each, "a view", "reader")
        self._action = Action(action, correction=correction or None, replacement=replacement)
        self._holds = self._action.holds
        self._state_key = f"scan of policy {id(self)}"  # a plugin may lend one `state` to several
        self.name = name

    @hookimpl
    @sliceable
    def stream_delta(self, delta: Delta, state: dict[str, Any]) -> Any:
        scan = state.get(self._state_key)
        if scan is None:
            if delta.type not in self._places:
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

    def _early_hits(self, scan: TextScan[Any], channel: Place) -> Sequence[Any]:
        """An abort need not wait for the end of a hit that is certain."""
        return scan.unfinished if self._action.aborts(channel) else ()

    def _answer(self, found: Sequence[Any], place: Delta | Passage, hold: Hold | None) -> Any:
        if isinstance(self._scanner, ModelScanner):
            verdicts: list[Verdict] = [
                Pending(unit.start if self._holds else None, partial(self._check, unit, place))
                for unit in found
            ]
        else:
            verdicts = self._verdicts(found, place)
        return verdicts if hold is None else [*verdicts, hold]

    def _verdicts(self, hits: Sequence[Any], place: Delta | Passage) -> list[Verdict]:
        if self._action.aborts(place.type):
            hits = hits[:1]
        return [verdict for hit in hits if (verdict := self._verdict(hit, place)) is not None]

    # `Guard` and `Judge` each change one or two of these.

    def _open_scan(self, first: Delta) -> TextScan[Any]:
        if isinstance(self._scanner, ModelScanner):
            return scan_units(self._scanner.units, first, self._views)
        return scan_passage(self._scanner, first, view=self._views)

    async def _check(self, unit: Excerpt, place: Delta | Passage) -> list[Verdict]:
        assert isinstance(self._scanner, ModelScanner)
        hits = await self._scanner.hits_in(unit, place.request)
        # A sentence may have begun in an earlier passage. That part was judged then, and no retry
        # can take it back. But none of the user's input has left yet, so it can still be stopped.
        if not (place.type == "input" and self._action.aborts(place.type)):
            hits = [hit for hit in hits if hit.end > 0]
        return self._verdicts(hits, place)

    def _verdict(self, hit: Any, place: Delta | Passage) -> Verdict | None:
        return self._action.verdict(
            f"matched {hit.label}".rstrip(),
            place.type,
            rule=hit.label or None,
            span=(hit.start, hit.end),
            score=hit.score,
        )


def _checked_places(on: Place | Iterable[Place]) -> frozenset[Place]:
    channels = as_list(on)
    if not channels:
        raise ConfigError("`on` needs at least one channel")
    for channel in channels:
        require_known("channel", channel, get_args(Place))
    return frozenset(channels)


def _require_method(target: object, what: str, method: str) -> None:
    function = getattr(target, method, None)
    if not callable(function):
        kind = type(target).__name__
        raise ConfigError(f"{what} is an object with a {method}() method, which {kind} lacks")
    if inspect.isclass(target) and inspect.isfunction(inspect.getattr_static(target, method)):
        raise ConfigError(f"{what} is an object; pass {target.__name__}(), not the class")
