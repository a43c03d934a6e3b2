"""Cuts a response body into the vendor's JSON objects."""

from __future__ import annotations

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from typing import Any, Final, Protocol

from pydantic_core import from_json

from streamhooks import limits
from streamhooks.errors import LimitError, ProviderError

DONE: Final[dict[str, Any]] = {}
"""Stands for `data: [DONE]`. Compare by identity."""

_BRACE, _LF, _CR = b"}\n\r"
_NAME_LINE = re.compile(rb"event: (?!error\n)[\w.-]+\n(?=data: \{)")
_DATA, _EVENT = (b"data", BOM_UTF8 + b"data"), (b"event", BOM_UTF8 + b"event")


class Framing(Protocol):
    def feed(self, data: bytes) -> Iterable[dict[str, Any]]:
        """The objects that `data` completes, lazily, so that they come before a later error.

        One ordinary object may come as a tuple, which spares the reader its look for the end.
        """

    def finish(self) -> Iterator[dict[str, Any]]:
        """What the end of the body completes. An object that it cuts is a `ProviderError`."""


def parse_object(data: bytes) -> dict[str, Any]:
    try:
        value = from_json(data)
    except ValueError:
        try:  # slower, but it takes the lone surrogates that some servers send
            value = json.loads(data.decode("utf-8", "replace"))
        except (ValueError, RecursionError):
            raise ProviderError("the response holds something that is not JSON") from None
    if not isinstance(value, dict):
        raise ProviderError("the response holds JSON that is not an object")
    return value


def check_size(size: int) -> None:
    if size > limits.EVENT_BYTES:
        raise LimitError(f"the provider sent over {limits.EVENT_BYTES:,} bytes as one event")


class Lines:
    """Splits bytes at CR, LF and CRLF only. `str.splitlines` would also cut at U+2028."""

    def __init__(self) -> None:
        self._partial = bytearray()
        self._after_cr = False

    @property
    def has_leftover(self) -> bool:
        return self._after_cr or bool(self._partial)

    def feed(self, data: bytes) -> list[bytes]:
        if not data:
            return []
        if self._after_cr or b"\r" in data:
            whole = data.removeprefix(b"\n") if self._after_cr else data
            self._after_cr = data.endswith(b"\r")
            data = whole.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        lines = data.split(b"\n")
        rest = lines.pop()
        if lines and self._partial:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        if rest:
            self._partial += rest
            check_size(len(self._partial))
        return lines


class ServerSentEvents:
    def __init__(self) -> None:
        self._lines = Lines()
        self._data: list[bytes] = []
        self._size = 0
        self._is_error = False
        self._is_between_events = True

    def feed(self, data: bytes) -> Iterable[dict[str, Any]]:
        # A server that sends as it generates gives one event at a time.
        may_be_one = self._is_between_events and data[-2:] == b"\n\n"
        if may_be_one and len(data) <= limits.EVENT_BYTES and (one := _usual_payload(data[:-2])):
            return (parse_object(one),)
        return self._by_event(data)

    def _by_event(self, data: bytes) -> Iterator[dict[str, Any]]:
        if _CR in data or len(data) > limits.EVENT_BYTES:
            yield from self._by_line(data)
            return
        *events, rest = data.split(b"\n\n")
        for event in events:
            if self._is_between_events and (payload := _usual_payload(event)):
                yield parse_object(payload)
            else:
                yield from self._by_line(event + b"\n\n")
        if rest:
            yield from self._by_line(rest)

    def _by_line(self, data: bytes) -> Iterator[dict[str, Any]]:
        values = self._data
        for line in self._lines.feed(data):
            if not line:
                payload = b"\n".join(values).strip()
                is_error, self._is_error, self._size = self._is_error, False, 0
                values.clear()
                if is_error:
                    yield _error_object(payload)
                elif payload:
                    yield DONE if payload == b"[DONE]" else parse_object(payload)
                continue
            name, _, value = line.partition(b":")
            if name in _DATA:
                values.append(value)
                self._size += len(line)
                check_size(self._size)
            elif name in _EVENT:
                self._is_error = value.strip() == b"error"
        self._is_between_events = not (values or self._is_error or self._lines.has_leftover)

    def finish(self) -> Iterator[dict[str, Any]]:
        return self._by_line(b"\n\n\n")


def _usual_payload(event: bytes) -> bytes | None:
    """Nearly every event is one line with an object, perhaps after one with a name."""
    if event[:7] != b"data: {":
        name = _NAME_LINE.match(event)
        if name is None:
            return None
        event = event[name.end() :]
    is_one_line = _LF not in event and _CR not in event
    return event[6:] if is_one_line and event[-1] == _BRACE else None


def _error_object(payload: bytes) -> dict[str, Any]:
    """The data of `event: error`, which may be any shape or plain text, under the key "error"."""
    try:
        value = parse_object(payload)
    except ProviderError:
        return {"error": payload.decode("utf-8", "replace") or "error"}
    return value if value.get("error") else {**value, "error": value or "error"}


class JsonLines:
    def __init__(self) -> None:
        self._lines = Lines()

    def feed(self, data: bytes) -> Iterator[dict[str, Any]]:
        for line in self._lines.feed(data):
            if line.strip():
                yield parse_object(line.removeprefix(BOM_UTF8))

    def finish(self) -> Iterator[dict[str, Any]]:
        return self.feed(b"\n\n")


class WholeBody:
    """A response that is one JSON object."""

    def __init__(self) -> None:
        self._body = bytearray()

    def feed(self, data: bytes) -> Iterator[dict[str, Any]]:
        self._body += data
        check_size(len(self._body))
        return iter(())

    def finish(self) -> Iterator[dict[str, Any]]:
        yield parse_object(bytes(self._body).removeprefix(BOM_UTF8))
