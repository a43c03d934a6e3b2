"""A run as a response of Starlette or FastAPI."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from streamhooks import events
from streamhooks._util.asgi_sender import Receive, Send, Sender
from streamhooks._util.http_response import EVENT_STREAM, KEEP_ALIVE, Head, SendPiece
from streamhooks._util.lists import as_list
from streamhooks._util.log import logger
from streamhooks.errors import (
    ConfigError,
    StreamAbortedError,
    StreamhooksError,
    missing_extra,
    require_known,
)
from streamhooks.events import Event
from streamhooks.loop.run import Run, claim

try:
    from starlette.responses import Response
except ModuleNotFoundError:
    raise missing_extra("proxy", "streamhooks.asgi needs") from None

__all__ = ["SSEResponse"]

_KINDS = {
    "text": ("text_start", "text_delta", "text_end"),
    "reasoning": ("reasoning_start", "reasoning_delta", "reasoning_end"),
    "tool_input": ("tool_input_start", "tool_input_delta", "tool_input_end"),
    "image": ("image_start", "image_delta", "image_end"),
    "tool_result": ("tool_result", "tool_error"),
    "aborted": ("aborted",),
    "retry": ("retry",),
    "step_end": ("step_end",),
}
_FOR_THE_PROVIDER = ("provider_data", "signature")


class SSEResponse(Response):
    """Sends the events of the kinds in `include`, then a bare `done` or `error`. It owns the run.

    A page that is not told of retries cannot take text back, so the run is then append-only.
    """

    def __init__(
        self,
        run: Run[Event],
        *,
        include: str | Iterable[str] = ("text",),
        headers: Mapping[str, str] | None = None,
        keep_alive: float = 15,
    ) -> None:
        if not keep_alive > 0:
            raise ConfigError(f"keep_alive is a number of seconds, not {keep_alive!r}")
        kinds = as_list(include)
        for kind in kinds:
            require_known("kind", kind, _KINDS)
        if not claim(run, append_only="retry" not in kinds):
            raise ConfigError("SSEResponse takes client.stream(...) of the async client, unopened")
        self._run = run
        self._types = {name for kind in kinds for name in _KINDS[kind]}
        self._keep_alive = keep_alive
        # Not `super().__init__`, which would announce an empty body.
        self.status_code, self.background = 200, None
        ours = {name.decode(): value.decode() for name, value in EVENT_STREAM.items()}
        self.init_headers(ours | {name.lower(): value for name, value in (headers or {}).items()})

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        sender = Sender(receive, send)
        await sender.send_all(self._send_events, lambda: [KEEP_ALIVE], self._keep_alive)
        if self.background is not None:
            await self.background()

    async def _send_events(self, send: SendPiece) -> None:
        async with self._run as run:
            await send(Head(self.status_code, self.raw_headers))
            with suppress(StreamhooksError):
                async for event in run:
                    if isinstance(event, str):  # of `stream_text`
                        event = events.TextDelta(0, event)
                    if event.type in self._types:
                        await send(_frame(_public(event)))
        error = run.result.error
        if error is not None and not isinstance(error, StreamAbortedError):
            logger.error("a run failed: %s: %a", type(error).__name__, str(error))
        await send(_frame({"type": "done" if error is None else "error"}))


def _public(event: Event) -> dict[str, Any]:
    if type(event) is events.TextDelta:
        return {"type": event.type, "index": event.index, "text": event.text}
    fields: dict[str, Any] = json.loads(event.to_json())
    for holder in (fields, fields.get("result", {})):
        for name in _FOR_THE_PROVIDER:
            holder.pop(name, None)
    return fields


def _frame(fields: dict[str, Any]) -> bytes:
    """Unnamed, since an event named `error` means a broken connection to an `EventSource`."""
    return f"data: {json.dumps(fields, separators=(',', ':'))}\n\n".encode()
