"""The wires' decoders, the loop and the relay, on real replies whose JSON is then damaged."""

from __future__ import annotations

import asyncio
import json
from contextlib import suppress
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

import httpx

from fuzz.choices import Choices
from fuzz.fast_paths import switched_off
from streamhooks import (
    Client,
    Guard,
    IncompleteStreamError,
    ProviderError,
    Request,
    StreamhooksError,
    event_from_json,
)
from streamhooks._util.http_response import ResponsePiece
from streamhooks.client.async_client import runner_of, with_provider
from streamhooks.events import TextDelta
from streamhooks.providers import Provider
from streamhooks.relay.answer import Answer, Call
from streamhooks.relay.upstream import Destination
from streamhooks.wires import WIRE_NAMES, load_wire
from streamhooks.wires.framing import DONE
from streamhooks.wires.response import ResponseReader

STREAMS = Path(__file__).parents[2] / "shared/streams"

_MOST_EVENTS = 14
_JUNK = ("null", "0", "-1", "1e999", "true", '""', '"x"', '"\\ud800"', "[]", "{}", "[{}]", '["x"]')
_PATHS = {
    "openai-chat": "chat/completions",
    "openai-responses": "responses",
    "anthropic": "messages",
    "gemini": "models/m:generateContent",
}
_PLUGINS = [
    Guard(r"(?i)\bthe\b", on=["text", "reasoning"], action="redact"),
    Guard("x", on=["text", "tool_input"]),
]


@cache
def _recorded(wire: str) -> list[tuple[bool, str, str]]:
    """For each reply: whether it streams, its first and last objects, and its request."""
    replies = []
    for path in sorted(STREAMS.glob(f"{wire}/*/case.json")):
        case, request = json.loads(path.read_text()), path.with_name("request.json")
        if case["status"] == 200:
            framing = load_wire(wire).framing()
            body = path.with_name("body").read_bytes()
            items = [*framing.feed(body)] if case["streaming"] else [json.loads(body)]
            items = [item for item in items if item is not DONE]
            del items[_MOST_EVENTS // 2 : -_MOST_EVENTS // 2]
            asked = request.read_text() if request.exists() else '{"messages": []}'
            replies.append((case["streaming"], json.dumps(items), asked))
    return [reply for reply in replies if len(reply[1]) + len(reply[2]) < 40_000]


def _damaged(source: str, choices: Choices) -> Any:
    root = json.loads(source)
    for _ in range(choices.below(5)):
        holder = root
        while isinstance(holder, dict | list) and holder:
            key = choices.one_of(list(holder) if isinstance(holder, dict) else range(len(holder)))
            action = choices.below(12)
            if action > 2 and isinstance(holder[key], dict | list) and holder[key]:
                holder = holder[key]
                continue
            if action == 0:
                del holder[key]
            elif action == 1 and isinstance(holder, list):
                holder.insert(choices.below(len(holder)), json.loads(json.dumps(holder[key])))
            else:
                holder[key] = json.loads(choices.one_of(_JUNK))
            break
    return root


class _Decoding(Provider):
    def __init__(self, wire: str, streamed: bool, items: list[Any]) -> None:
        self._reply = wire, streamed, items

    async def stream(self, request: Any) -> Any:
        wire, streamed, items = self._reply
        reader = ResponseReader(load_wire(wire), streamed=streamed, request=request)
        for item in [*(item for item in items if isinstance(item, dict)), None]:
            for output in reader.decode(item):
                yield output


@cache
def _client() -> Client:
    return Client(plugins=_PLUGINS, autoload=False, max_retries=1)


@cache
def _runner() -> asyncio.Runner:
    return asyncio.Runner()


def close() -> None:
    _runner().close()
    _runner.cache_clear()


def decoder(wire: str, data: bytes) -> None:
    choices = Choices(data)
    streamed, source, _ = choices.one_of(_recorded(wire))
    client = with_provider(_client(), _Decoding(wire, streamed, _damaged(source, choices)))

    async def play() -> None:
        endings = 0
        async with client.stream("Hi", append_only=bool(choices.below(2))) as run:
            with suppress(StreamhooksError):
                async for event in run:
                    endings += event_from_json(event.to_json()).is_terminal
        error = run.result.error
        assert endings == 1
        assert "x" not in run.result.text
        assert not (isinstance(error, ProviderError) and "the model raised" in str(error)), error

    _runner().run(play())


def wire_fast_paths(data: bytes) -> None:
    """A response's reader gives the same with its fast paths as without."""
    choices = Choices(data)
    wire = choices.one_of(WIRE_NAMES)
    streams = [source for streamed, source, _ in _recorded(wire) if streamed]
    items = [item for item in _damaged(choices.one_of(streams), choices) if isinstance(item, dict)]

    def decoded() -> list[object]:
        reader = ResponseReader(load_wire(wire), streamed=True)
        outputs: list[object] = []
        try:
            for item in [*deepcopy(items), None]:
                outputs += reader.decode(item)
        except (ProviderError, IncompleteStreamError) as error:
            outputs.append(repr(error))
        return outputs

    with switched_off():
        expected = decoded()
    assert decoded() == expected


def _check_what_a_client_reads(wire: str, body: bytes) -> None:
    """The relayed reply is well framed, and its text has nothing that the plugins block."""
    codec = load_wire(wire)
    streamed = not body.startswith(b"{")
    reader = ResponseReader(codec, streamed=streamed, request=Request(messages=()))
    items = [*reader.objects(body), *reader.last_objects()]
    outputs: list[object] = []
    with suppress(ProviderError):  # which is how a stream tells of a failure
        for item in items:
            outputs += reader.decode(item)
    text = "".join(output.text for output in outputs if isinstance(output, TextDelta))
    assert "x" not in text, body


def relay(data: bytes) -> None:
    choices = Choices(data)
    wire = choices.one_of(list(_PATHS))
    streamed, source, asked = choices.one_of(_recorded(wire))
    items, request = _damaged(source, choices), _damaged(asked, choices)
    request |= {"stream": bool(choices.below(2)) or streamed, "background": False}
    path, query = f"/v1/{_PATHS[wire]}", ""
    if wire == "gemini" and request.pop("stream"):
        path, query = path.replace(":generate", ":streamGenerate"), "alt=sse"
    body = "".join(
        f"data: {json.dumps(item)}\n\n" if streamed else json.dumps(item) for item in items
    )
    kind = {"content-type": "text/event-stream" if streamed else "application/json"}
    transport = httpx.MockTransport(lambda _: httpx.Response(200, headers=kind, content=body))

    pieces: list[ResponsePiece] = []

    async def keep(piece: ResponsePiece) -> None:
        pieces.append(piece)

    async def play() -> None:
        async with httpx.AsyncClient(transport=transport, trust_env=False) as http:
            url = httpx.URL("http://127.0.0.1")
            call = Call(
                method="POST",
                path=path,
                query=query,
                headers=[],
                body=json.dumps(request).encode(),
                destination=Destination(url=url, headers=[], get_http_client=lambda: http),
            )
            await Answer(runner_of(_client()), call).send(keep)
        head, *rest = pieces
        assert not isinstance(head, bytes)
        assert all(isinstance(piece, bytes) for piece in rest)
        sent = b"".join(piece for piece in rest if isinstance(piece, bytes))
        assert b"the model raised" not in sent, rest
        if head.status == 200:
            _check_what_a_client_reads(wire, sent)

    _runner().run(play())
