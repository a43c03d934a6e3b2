"""The proxy on a free loopback port, in a thread beside the one that waits for the agent."""

from __future__ import annotations

import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import anyio
import uvicorn
from starlette.routing import Mount, Router

from streamhooks.cli.wrap.providers import Provider
from streamhooks.client.async_client import Client
from streamhooks.errors import ConfigError
from streamhooks.proxy import Proxy

logger = logging.getLogger("streamhooks.proxy")


@contextmanager
def serving(client: Client, providers: list[Provider]) -> Iterator[str]:
    """Gives the proxy's URL once the plugins are ready, and closes the client at the end."""
    config = uvicorn.Config(
        Router([_mount(client, provider) for provider in providers], redirect_slashes=False),
        access_log=False,  # it would show query strings, which may hold keys
        log_config=None,
        log_level="error",  # it warns of each WebSocket that Codex tries
        server_header=False,
        ws="none",
        lifespan="off",
        timeout_graceful_shutdown=1,  # the agent has gone, so no one is waiting
        timeout_keep_alive=75,
    )
    server = uvicorn.Server(config)
    ready: Future[None] = Future()

    async def serve() -> None:
        try:
            async with client:
                ready.set_result(None)
                await server.serve([listener])
        except Exception as error:
            if ready.done():
                logger.error("the proxy failed: %s", error)
            else:
                ready.set_exception(error)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=anyio.run, args=[serve], daemon=True)
        thread.start()
        ready.result()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def _mount(client: Client, provider: Provider) -> Mount:
    try:
        return Mount(provider.path, Proxy(client, upstream=provider.upstream))
    except ConfigError as error:
        raise ConfigError(f"the address of {provider.name}: {error}") from None
