"""AWS's binary event stream, read by botocore."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

from streamhooks.errors import ProviderError, missing_extra
from streamhooks.wires.codec import Json
from streamhooks.wires.framing import Framing, parse_object


def require_botocore() -> None:
    if not find_spec("botocore"):
        raise missing_extra("bedrock", "Bedrock needs")


class EventStream(Framing):
    """Gives each event in the shape that boto3 does, which is `{name: payload}`."""

    def __init__(self) -> None:
        require_botocore()
        from botocore.eventstream import EventStreamBuffer, ParserError

        self._buffer = EventStreamBuffer()
        self._corruption_errors = (ParserError, struct.error, KeyError, ValueError)

    def feed(self, data: bytes) -> Iterator[Json]:
        self._buffer.add_data(data)
        try:
            for frame in self._buffer:
                yield _as_object(frame)
        except self._corruption_errors as error:
            raise ProviderError(f"the event stream is corrupt ({type(error).__name__})") from None

    def finish(self) -> Iterator[Json]:
        return iter(())


def _as_object(frame: Any) -> Json:
    headers = frame.headers
    if headers.get(":message-type") == "error":
        return {"error": headers.get(":error-message") or headers.get(":error-code")}
    name = headers.get(":event-type") or headers[":exception-type"]
    return {name: parse_object(frame.payload)}
