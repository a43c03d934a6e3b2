"""Fits a scanner to a passage: its views, the text before it, and the JSON of a tool call."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, overload

from streamhooks._util.lists import as_list
from streamhooks.hooks.arguments import Delta
from streamhooks.matching.excerpts import Excerpt
from streamhooks.matching.json_layout import JsonLayout
from streamhooks.matching.json_reader import JsonReader
from streamhooks.matching.json_text_scan import JsonTextScan
from streamhooks.matching.matcher import Match, Matcher
from streamhooks.matching.normalized import Normalized, NormalizingMatcher
from streamhooks.matching.passage_scan import allowance_for
from streamhooks.matching.pieces import View
from streamhooks.matching.scans import F, Found, TextScan
from streamhooks.matching.seam_scan import SeamScan
from streamhooks.matching.view_scan import scan_through
from streamhooks.policy.call_scan import CallText, ScanOfCall
from streamhooks.policy.detectors import Detectors
from streamhooks.policy.scanner import CheckedScan, Scanner
from streamhooks.policy.units import Units
from streamhooks.policy.views import (
    CompactJson,
    JsonStrings,
    JsonStringsAndKeys,
    JsonUnescaped,
    open_reader,
)


@overload
def scan_passage(
    scanner: Matcher, first: Delta, *, view: View | Iterable[View] | None = None
) -> TextScan[Match]: ...
@overload
def scan_passage(
    scanner: Scanner, first: Delta, *, view: View | Iterable[View] | None = None
) -> TextScan[Found]: ...
def scan_passage(
    scanner: Scanner, first: Delta, *, view: View | Iterable[View] | None = None
) -> TextScan[Any]:
    """A scan of the passage that `first` begins. Feed it the `text` of each delta, that one too.

    Its hits and its `safe` are offsets into the passage, ready for verdicts. It also finds what
    begins in `first.before`. Tool input and other JSON is decoded, unless the first view reads JSON
    itself. This is for a plugin that needs more than one action; `Policy` does the rest too.
    """
    views = as_list(view)
    reads_call = bool(views) and isinstance(views[0], CallText)
    if reads_call:
        views = views[1:]
    elif first.tool is not None and not _reads_json(views):
        views.insert(0, JsonStrings())
    new_scan: Callable[[], TextScan[Any]]
    if first.tool is not None:
        views = [_without_markdown(each) for each in views]
    if type(scanner) is Matcher or isinstance(scanner, NormalizingMatcher | Detectors):
        if first.tool is not None:
            scanner = scanner.without_markdown
        new_scan = partial(scanner.scan_within, allowance_for(scanner, first))
        lookbehind = None if views else scanner.seam_width  # a view may leave out any amount
    else:
        new_scan = partial(CheckedScan, scanner)
        lookbehind = None
    new_scan = through_views(views, new_scan)
    if reads_call and first.tool is not None:
        return ScanOfCall(first.tool, new_scan)
    if _may_quote_json(first) and not _reads_json(views):
        new_scan = partial(_also_unescaped, new_scan)
    if first.before:
        may_be_unjudged = partial(_may_be_unjudged, scanner, first)
        scan: TextScan[Any] = SeamScan(new_scan, first.before, lookbehind, may_be_unjudged)
    else:
        scan = new_scan()
    if first.is_json and not _reads_json(views):
        return JsonTextScan(scan_through(JsonReader(keys=True), new_scan), scan, JsonLayout())
    return scan


def _may_quote_json(first: Delta) -> bool:
    """A tool's result often has JSON in it: lines of it, a part of it, or some in a string.

    A result arrives whole, so it is known at once whether it has any escape to hide a hit behind.
    """
    backslash = "\\\\" if first.is_json else "\\"
    return first.type == "tool_result" and backslash in first.arrived


def _also_unescaped(new_scan: Callable[[], TextScan[F]]) -> TextScan[F]:
    decoded = scan_through(JsonReader.of_one_string(), new_scan)
    return JsonTextScan(decoded, new_scan(), JsonLayout.of_prose())


def _reads_json(views: Sequence[View]) -> bool:
    return bool(views) and isinstance(views[0], JsonStrings | CompactJson | JsonUnescaped)


def _without_markdown(view: View) -> View:
    """Tool input is mostly code, in which `*`, `_` and a backslash mean something else."""
    return replace(view, markdown=False) if isinstance(view, Normalized) else view


def scan_units(units: Units, first: Delta, views: Sequence[View]) -> TextScan[Excerpt]:
    """Like `scan_passage`, for the sentences of a slow check.

    A check is costly, so a sentence across a seam is checked once, joined, and not twice.
    """
    if first.tool is not None and not _reads_json(views):
        views = [JsonStrings(), *views]
    elif first.is_json and not _reads_json(views):
        views = [JsonStringsAndKeys(), *views]
    before = iter([first.before])  # only the first text of a view follows it
    return through_views(views, lambda: units.scan(next(before, "")))()


def _may_be_unjudged(scanner: Scanner, first: Delta, found: Any) -> bool:
    """For a hit in the earlier text, which may also be a plugin's own replacement."""
    if isinstance(scanner, Detectors):
        return not scanner.is_checked(found)  # `pii` puts values back that its checks confirm
    # Someone else's scanner may report everything late, so only a hit at the very seam counts.
    return isinstance(scanner, Matcher) or found.end == len(first.before)


def through_views(
    views: Sequence[View], new_scan: Callable[[], TextScan[F]]
) -> Callable[[], TextScan[F]]:
    """The first view reads the raw text, and each of the others what the one before it gives."""
    if not views:
        return new_scan
    new_inner_scan = through_views(views[1:], new_scan)
    return lambda: scan_through(open_reader(views[0]), new_inner_scan)
