"""Cuts a response body into the vendor's JSON objects.

The body arrives in pieces that may end anywhere, even inside a character. Every framing gives the
same objects however the body is cut.
"""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import Any, Final

from pydantic_core import from_json

from streamhooks import limits
from streamhooks._util.fast_paths import fast_path
from streamhooks.errors import LimitError, ProviderError

DONE: Final[dict[str, Any]] = {}
"""Stands for `data: [DONE]`. Compare by identity."""

# As integers, because `in` finds an integer in bytes more quickly than it finds bytes.
_LF = ord("\n")
_CR = ord("\r")

# The first line of a body may begin with a byte order mark.
_DATA_FIELD = (b"data", BOM_UTF8 + b"data")
_EVENT_FIELD = (b"event", BOM_UTF8 + b"event")

# What the usual event has before its `data:` line: nothing, or a line with any name but "error".
_USUAL_HEAD = re.compile(rb"(?:event: (?!error\r?\n)[\w.-]+\r?\n)?")


class Framing(ABC):
    """Finds the JSON objects in the body of one response."""

    @abstractmethod
    def feed(self, data: bytes) -> Iterator[dict[str, Any]]:
        """Yield the objects that `data` completes.

        They are parsed lazily, so that the good ones are seen before a bad one raises.
        """

    @abstractmethod
    def finish(self) -> Iterator[dict[str, Any]]:
        """Yield what the end of the body completes. An object that it cuts is a `ProviderError`."""

    def parse_single_event(self, data: bytes) -> dict[str, Any] | None:
        """Return the object if `data` is exactly one, as a quicker alternative to `feed`.

        The result is never `DONE`. If it is `None`, nothing has changed, and the caller must
        pass the same `data` to `feed`.
        """
        return None


def parse_object(data: bytes) -> dict[str, Any]:
    """Parse one JSON object. Anything else is a `ProviderError` that does not quote the data."""
    try:
        value = from_json(data)
    except ValueError:
        value = _parse_leniently(data)
    if not isinstance(value, dict):
        raise ProviderError("the response holds JSON that is not an object")
    return value


def _parse_leniently(data: bytes) -> Any:
    """The standard parser is slower, but it accepts the lone surrogates that some servers send."""
    try:
        return json.loads(data.decode("utf-8", "replace"))
    except (ValueError, RecursionError):
        raise ProviderError("the response holds something that is not JSON") from None


def _check_event_size(size: int) -> None:
    if size > limits.EVENT_BYTES:
        raise LimitError(f"the provider sent over {limits.EVENT_BYTES:,} bytes as one event")


class LineSplitter:
    """Splits bytes at CR, LF and CRLF only. `str.splitlines` would also cut at U+2028."""

    def __init__(self) -> None:
        self._partial_line = bytearray()
        self._after_cr = False  # the last piece ended in CR, which may be half of a CRLF

    @property
    def has_leftover(self) -> bool:
        """Whether earlier pieces affect how the next one is split."""
        return self._after_cr or bool(self._partial_line)

    def feed(self, data: bytes) -> list[bytes]:
        """Return the lines that `data` completes, without their line endings."""
        if not data:
            return []
        if self._after_cr or _CR in data:
            data = self._normalise_line_endings(data)
        lines = data.split(b"\n")
        unfinished = lines.pop()
        if lines and self._partial_line:
            lines[0] = bytes(self._partial_line) + lines[0]
            self._partial_line.clear()
        if unfinished:
            self._partial_line += unfinished
            _check_event_size(len(self._partial_line))
        return lines

    def _normalise_line_endings(self, data: bytes) -> bytes:
        if self._after_cr:
            data = data.removeprefix(b"\n")
        self._after_cr = data.endswith(b"\r")
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


class ServerSentEvents(Framing):
    """Server-sent events, each with a JSON object or `[DONE]` as its data.

    An event's name is ignored unless it is "error". `_feed_lines` is the complete parser. The
    fast paths skip it for the usual event: one `data:` line, perhaps after an `event:` line.
    """

    def __init__(self) -> None:
        self._lines = LineSplitter()
        self._is_between_events = True
        self._usual_head = b""  # the latest that matched `_USUAL_HEAD`, as the next will be
        # What has been read of the current event.
        self._data_lines: list[bytes] = []
        self._size = 0
        self._is_error = False

    def feed(self, data: bytes) -> Iterator[dict[str, Any]]:
        if len(data) > limits.EVENT_BYTES:  # only the complete parser checks the size
            yield from self._feed_lines(data)
            return
        ending = b"\r\n\r\n" if _CR in data else b"\n\n"
        *events, unfinished = data.split(ending)
        for event in events:
            item = self._parse_usual_event(event)
            if item is None:
                yield from self._feed_lines(event + ending)
            else:
                yield item
        if unfinished:
            yield from self._feed_lines(unfinished)

    def finish(self) -> Iterator[dict[str, Any]]:
        # Enough to complete a CRLF, end the last line, and end the last event.
        return self._feed_lines(b"\n\n\n")

    def _feed_lines(self, data: bytes) -> Iterator[dict[str, Any]]:
        for line in self._lines.feed(data):
            if not line:
                item = self._end_event()
                if item is not None:
                    yield item
                continue
            name, _, value = line.partition(b":")
            if name in _DATA_FIELD:
                self._data_lines.append(value)
                self._size += len(line)
                _check_event_size(self._size)
            elif name in _EVENT_FIELD:
                self._is_error = value.strip() == b"error"
        is_in_event = self._data_lines or self._is_error or self._lines.has_leftover
        self._is_between_events = not is_in_event

    def _end_event(self) -> dict[str, Any] | None:
        """Return the object of the event that a blank line has ended, or `None` if it is empty."""
        payload = b"\n".join(self._data_lines).strip()
        is_error = self._is_error
        self._data_lines.clear()
        self._size = 0
        self._is_error = False
        if is_error:
            return _error_object(payload)
        if not payload:
            return None
        return DONE if payload == b"[DONE]" else parse_object(payload)

    @fast_path
    def parse_single_event(self, data: bytes) -> dict[str, Any] | None:
        """A server that sends as it generates gives one event in each piece of the body."""
        if len(data) > limits.EVENT_BYTES:
            return None
        if data[-2:] == b"\n\n":
            return self._parse_usual_event(data[:-2])
        if data[-4:] == b"\r\n\r\n":
            return self._parse_usual_event(data[:-4])
        return None

    @fast_path
    def _parse_usual_event(self, event: bytes) -> dict[str, Any] | None:
        """Parse an event, given without its blank line, whose data is one object on one line."""
        head, _, payload = event.partition(b"data: ")
        if not self._is_between_events or _LF in payload or _CR in payload:
            return None
        if head != self._usual_head:
            if not _USUAL_HEAD.fullmatch(head):
                return None
            self._usual_head = head
        try:
            # The values are mostly new, so caching them costs more.
            item = from_json(payload, cache_strings="keys")
        except ValueError:
            return None
        return item if type(item) is dict else None


def _error_object(payload: bytes) -> dict[str, Any]:
    """Give the data of `event: error` the key "error", which is what the decoders look for.

    The data may be an object of any shape, or plain text.
    """
    try:
        value = parse_object(payload)
    except ProviderError:
        return {"error": payload.decode("utf-8", "replace") or "error"}
    if value.get("error"):
        return value
    return {**value, "error": value or "error"}


class JsonLines(Framing):
    """One JSON object on each line. Blank lines are skipped."""

    def __init__(self) -> None:
        self._lines = LineSplitter()

    def feed(self, data: bytes) -> Iterator[dict[str, Any]]:
        for line in self._lines.feed(data):
            if line.strip():
                yield parse_object(line.removeprefix(BOM_UTF8))

    def finish(self) -> Iterator[dict[str, Any]]:
        # Enough to complete a CRLF and end the last line.
        return self.feed(b"\n\n")


class WholeBody(Framing):
    """A response that is one JSON object, which is parsed when the body ends."""

    def __init__(self) -> None:
        self._body = bytearray()

    def feed(self, data: bytes) -> Iterator[dict[str, Any]]:
        self._body += data
        _check_event_size(len(self._body))
        return iter(())

    def finish(self) -> Iterator[dict[str, Any]]:
        yield parse_object(bytes(self._body).removeprefix(BOM_UTF8))
