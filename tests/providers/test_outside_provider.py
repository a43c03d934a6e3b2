"""A provider for a wire that we do not have, written with public names only."""

import pytest

from streamhooks import (
    Client,
    ConfigError,
    Guard,
    IncompleteStreamError,
    Provider,
    Request,
    Usage,
    hookimpl,
)
from streamhooks.events import ToolInputDelta, ToolInputStart
from streamhooks.providers import Capabilities, Report
from tests.support.server import Reply


class Lines(Provider):
    name = "lines"
    capabilities = Capabilities(images=False)

    def __init__(self, settings):
        self.model, self.settings = settings.model, settings

    async def stream(self, request):
        http = self.settings.get_http_client()
        async with http.stream("POST", self.settings.base_url, json=request.to_dicts()) as response:
            async for line in response.aiter_lines():
                word, _, rest = line.partition(" ")
                if word == "SAY":
                    yield rest
                elif word == "CALL":
                    yield ToolInputStart(1, "id", rest)
                elif word == "ARGS":
                    yield ToolInputDelta(1, rest)
                else:
                    yield Report(finish_reason="stop", usage=Usage(1, 1))
                    return
        raise IncompleteStreamError("no END")


class LinesPlugin:
    @hookimpl
    def register_providers(self, register):
        register("lines", Lines)


async def test_it_gets_guards_retries_and_tools(server):
    def double(n: int) -> int:
        return 2 * n

    server.play(
        Reply([b"SAY ba\nSAY d\n"], then="hang"),
        Reply([b'CALL double\nARGS {"n":4}\nEND\n']),
        Reply([b"SAY Eight.\nEND\n"]),
    )
    async with Client(
        "lines:m", base_url=server.url, plugins=[LinesPlugin(), Guard("bad")]
    ) as client:
        result = await client.run("Hi", tools=[double])
        with pytest.raises(ConfigError, match="no raw stream"):
            client.provider.raw_stream(Request())
    assert (result.provider, result.text, result.retries, result.usage) == (
        "lines",
        "Eight.",
        1,
        Usage(2, 2),
    )
    assert (server.requests[1].earlier_still_open, server.requests[2].json[-1]["content"]) == (
        0,
        "8",
    )
