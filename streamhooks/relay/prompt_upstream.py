"""The provider of a request that holds a conversation, and asks for something other than a reply.

That is a count of its tokens, or its compaction. The plugins see the request as they see any other,
so what they mask stays on this machine. The response is read whole. Any writing in it that the
request did not have, such as a summary, goes through the loop as the text of a reply.
"""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator, Callable
from typing import Any

import httpx

from streamhooks import limits
from streamhooks._util.heavy_work import run_by_size
from streamhooks._util.http_response import Head, ResponsePiece
from streamhooks.errors import IncompleteStreamError, LimitError
from streamhooks.events import Output, TextDelta, TextEnd, TextStart
from streamhooks.loop.delivery import Delivery
from streamhooks.providers.exchange import close_response
from streamhooks.providers.http_errors import decompressed, describe
from streamhooks.providers.protocol import Provider
from streamhooks.relay.body_encoder import encoded
from streamhooks.relay.request_adapter import RequestAdapter
from streamhooks.relay.route_kinds import PromptRoute
from streamhooks.relay.upstream import Destination, client_at_fault
from streamhooks.relay.writer import to_json
from streamhooks.types.report import Report
from streamhooks.types.request import Request
from streamhooks.wires.codec import Target
from streamhooks.wires.response import not_valid

_PROSE_KEYS = ("text", "content", "summary", "refusal", "input", "output_text")


class PromptUpstream(Provider):
    """Pass each delivery of its run to `take`. Once the run has passed, `response` is ready."""

    def __init__(
        self,
        route: PromptRoute,
        destination: Destination,
        adapter: RequestAdapter,
        sent: bytes,
        target: Target,
    ) -> None:
        self.name = route.wire.name
        self.model = target.model or None
        self._route = route
        self._destination = destination
        self._adapter = adapter
        self._sent = sent
        self._target = target
        self._head = Head(200, [])
        self._body = b""
        self._new_texts: list[str] = []
        self._released: dict[str, list[str]] = {}  # for each new text, the pieces in its place
        self._open_blocks: dict[int, list[str]] = {}

    async def stream(self, request: Request) -> AsyncGenerator[Output, None]:
        sent = await run_by_size(len(self._sent), self._body_for, request)
        await self._exchange(sent)
        if self._route.makes_text:
            try:
                known = await run_by_size(len(sent), lambda: set(_prose_in(sent)))
                self._new_texts = [text for text in _prose_in(self._body) if text not in known]
            except (ValueError, RecursionError) as error:
                raise not_valid(self.name, error) from None
        self._released = {text: [] for text in self._new_texts}
        for index, text in enumerate(self._new_texts):
            yield TextDelta(index, text)
            yield TextEnd(index)
        yield Report(finish_reason="stop")

    def _body_for(self, request: Request) -> bytes:
        adapter = self._adapter
        # These routes refuse the settings of a reply, such as a plugin's `max_tokens`.
        prompt = {"system": request.system, "messages": request.messages, "tools": request.tools}
        request = adapter.request.model_copy(update=prompt)
        if request == adapter.request and adapter.is_as_sent:
            return self._sent
        with client_at_fault():
            body = self._route.wire.history.repaired(adapter.body_for(request), self._target)
            return encoded(adapter.enveloped(body))

    async def _exchange(self, sent: bytes) -> None:
        response = await self._destination.send("POST", sent)
        body = bytearray()
        try:
            async for chunk in decompressed(response):
                body += chunk
                if len(body) > limits.EVENT_BYTES:
                    raise LimitError(f"the response is larger than {limits.EVENT_BYTES:,} bytes")
        except httpx.RequestError as error:
            raise IncompleteStreamError(f"the response was cut: {describe(error)}") from None
        finally:
            await close_response(response)
        self._head = Head(response.status_code, self._destination.headers_of(response))
        self._body = bytes(body)

    async def take(self, delivery: Delivery) -> None:
        if delivery.is_fallback:
            return
        match delivery.event:
            case TextStart(index):
                assert delivery.block is not None
                self._open_blocks[index] = self._released[self._new_texts[delivery.block.origin]]
            case TextDelta(index, text):
                self._open_blocks[index].append(text)

    def response(self) -> list[ResponsePiece]:
        """The upstream's response, with what was released in place of its new texts."""
        released = {text: "".join(pieces) for text, pieces in self._released.items()}
        if all(old == new for old, new in released.items()):
            return [self._head, self._body]
        edited = _map_prose(json.loads(self._body), lambda text: released.get(text, text))
        return [self._head, to_json(edited).encode()]


def _prose_in(body: bytes) -> list[str]:
    """Each text once, in order."""
    texts: dict[str, str] = {}
    _map_prose(json.loads(body), lambda text: texts.setdefault(text, text))
    return [text for text in texts if text]


def _map_prose(value: Any, rewrite: Callable[[str], str], key: str = "") -> Any:
    match value:
        case dict():
            return {name: _map_prose(item, rewrite, name) for name, item in value.items()}
        case list():
            return [_map_prose(item, rewrite, key) for item in value]
        case str() if key in _PROSE_KEYS:
            return rewrite(value)
    return value
