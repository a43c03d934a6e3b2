"""Builds openai-chat responses."""

import json

from streamhooks import Client
from tests.support.server import Reply

DONE = b"data: [DONE]\n\n"


def sse(data):
    return b"data: " + json.dumps(data, ensure_ascii=False).encode() + b"\n\n"


def chunk(finish=None, **delta):
    return sse({"model": "m", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def call(arguments, *, index=0, id=None, name=None):
    function = {"name": name, "arguments": arguments}
    return chunk(tool_calls=[{"index": index, "id": id, "function": function}])


def texts(*pieces):
    return [chunk(content=piece) for piece in pieces]


def says(*pieces):
    return Reply([*texts(*pieces), chunk("stop"), DONE])


def starts_saying(*pieces):
    """A reply that never ends, so only the client can close it."""
    return Reply(texts(*pieces), then="hang")


def chat_client(server, kind=Client, **options):
    return kind("openai-chat:m", base_url=server.url, **options)
