"""Responses recorded from real servers, each with the result that it should give."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import httpx

from streamhooks import Client, StreamhooksError
from tests.support.shared import SHARED


class Body(httpx.AsyncByteStream):
    def __init__(self, pieces):
        self.pieces = pieces

    async def __aiter__(self):
        for piece in self.pieces:
            yield piece


@dataclass
class Recording:
    folder: Path

    def __str__(self):
        return f"{self.folder.parent.name}/{self.folder.name}"

    @cached_property
    def case(self):
        return json.loads((self.folder / "case.json").read_text())

    @cached_property
    def body(self):
        return (self.folder / "body").read_bytes()

    async def play(self, pieces=None, *, prompt="Hi", sent=None, **options):
        """The result, failed or not. The request's JSON is added to `sent`."""
        case = self.case

        def answer(request):
            if sent is not None:
                sent.append(json.loads(request.content))
            headers = {"content-type": case["content_type"]} if case["content_type"] else {}
            body = Body([self.body] if pieces is None else pieces)
            return httpx.Response(case["status"], headers=headers, stream=body)

        async with httpx.AsyncClient(transport=httpx.MockTransport(answer)) as http:
            connection = {"base_url": "http://127.0.0.1", "api_key": "none", "http_client": http}
            client = Client(f"{case['wire']}:m", think_tags=False, **connection, **options)
            try:
                return await (client.run if case["streaming"] else client.complete)(prompt)
            except StreamhooksError as error:
                return error.result


RECORDINGS = [Recording(path.parent) for path in sorted(SHARED.glob("streams/*/*/case.json"))]
