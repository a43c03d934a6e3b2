"""Two ways to read a guarded reply from a real server: with a `Client`, and through the proxy."""

import json
from dataclasses import dataclass, field

import httpx
import openai

from streamhooks import Client, StreamAbortedError
from streamhooks.proxy import Proxy
from tests.support.llama_servers import MODEL
from tests.support.proxies import serving
from tests.support.runs import watch

SYSTEM = "You are helpful."


@dataclass
class Reply:
    text: str = ""  # every delta that the consumer got, of any attempt
    blocked: bool = False
    requests: list = field(default_factory=list)  # the bodies that the server got

    def http_client(self):
        async def keep(request):
            self.requests.append(json.loads(request.content))

        # No connection is kept, since the proxy's event loop is gone before this client is.
        limits = httpx.Limits(max_keepalive_connections=0)
        return httpx.AsyncClient(event_hooks={"request": [keep]}, limits=limits)


async def through_client(server, prompt, *plugins, max_tokens=24):
    reply = Reply()
    async with (
        reply.http_client() as http,
        Client(
            f"{server.name}:{MODEL}", base_url=server.url, plugins=plugins, http_client=http
        ) as client,
    ):
        settings = {"system": SYSTEM, "max_tokens": max_tokens, "temperature": 0}
        seen = await watch(client.stream(prompt, **settings))
    error = seen.result.error
    if error and not isinstance(error, StreamAbortedError):
        raise error
    reply.text, reply.blocked = seen.shown(), bool(error)
    return reply


async def through_proxy(server, prompt, *plugins, max_tokens=24):
    reply = Reply()
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}]
    async with reply.http_client() as http:
        proxy = Proxy(Client(plugins=plugins, http_client=http), upstream=server.url, prefill=True)
        with serving(proxy) as url, openai.OpenAI(base_url=f"{url}/v1", api_key="none") as sdk:
            try:
                with sdk.chat.completions.create(
                    model=MODEL,
                    messages=messages,
                    max_tokens=max_tokens,
                    temperature=0,
                    stream=True,
                ) as chunks:
                    for chunk in chunks:
                        reply.text += "".join(c.delta.content or "" for c in chunk.choices)
            except openai.APIError as error:
                if error.code != "stream_aborted":
                    raise
                reply.blocked = True
    return reply
