"""Runs ASGI apps on real sockets, and talks to them with the vendors' SDKs."""

import json
import socket
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

import anthropic
import openai
import uvicorn

from tests.support.server import PATIENCE


def wait_until(condition):
    deadline = time.monotonic() + 3 * PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def serving(app):
    """The app's URL."""
    config = uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield url
        finally:
            server.should_exit = True
            thread.join()


class Tapped:
    """Keeps every byte that an app sends."""

    def __init__(self, app):
        self.app = app
        self.sent = b""

    async def __call__(self, scope, receive, send):
        async def keep(message):
            self.sent += message.get("body", b"") + repr(message.get("headers", "")).encode()
            await send(message)

        await self.app(scope, receive, keep)


@dataclass
class Said:
    id: str
    text: str
    calls: list
    whole: object


def ask(vendor, url, *, stream, http_client=None, **fields):
    """Through the SDK's accumulating helper, or without a stream."""
    options = {"api_key": "callers-key", "http_client": http_client}
    request = vendor.request(**fields)
    if vendor.name == "messages":
        with anthropic.Anthropic(base_url=url, **options) as sdk:
            final = _final(sdk.messages, request, stream and "get_final_message")
        text = "".join(block.text for block in final.content if block.type == "text")
        calls = [(b.name, b.input) for b in final.content if b.type == "tool_use"]
        return Said(final.id, text, calls, final)
    with openai.OpenAI(base_url=f"{url}/v1", **options) as sdk:
        if vendor.name == "responses":
            final = _final(sdk.responses, request, stream and "get_final_response")
            text, functions = (
                final.output_text,
                [i for i in final.output if i.type == "function_call"],
            )
        else:
            final = _final(sdk.chat.completions, request, stream and "get_final_completion")
            message = final.choices[0].message
            text, functions = message.content or "", [c.function for c in message.tool_calls or ()]
    return Said(final.id, text, [(f.name, json.loads(f.arguments)) for f in functions], final)


def _final(resource, request, getter):
    if not getter:
        return resource.create(**request)
    with resource.stream(**request) as stream:
        return getattr(stream, getter)()
