"""Keeps a gRPC channel for each event loop, since a channel works only on the one that made it."""

from __future__ import annotations

import asyncio
import threading

import grpc
import httpx

from streamhooks import limits
from streamhooks._util.tasks import is_on_asyncio

_OPTIONS = (
    ("grpc.max_receive_message_length", limits.EVENT_BYTES),  # an image can pass the usual 4 MiB
    ("grpc.max_metadata_size", limits.ERROR_BODY_BYTES),  # an error's message is metadata
    ("grpc.client_idle_timeout_ms", 60_000),  # a router may forget an idle connection in silence
    # Or a new channel would share the connection, and so the backoff, of one that has failed.
    ("grpc.use_local_subchannel_pool", 1),
)


class Channels:
    """The channels to one server. Each is opened on first use."""

    def __init__(self) -> None:
        self._by_loop: dict[asyncio.AbstractEventLoop, grpc.aio.Channel] = {}
        self._lock = threading.Lock()

    def get(self, url: httpx.URL) -> grpc.aio.Channel:
        """Return the running loop's channel.

        One that could not connect is replaced, because it would fail every call without trying
        until its own backoff of up to two minutes has passed. A channel that is dropped here closes
        itself once no call uses it.
        """
        loop = asyncio.get_running_loop()
        with self._lock:
            channel = self._by_loop.get(loop)
            if channel is None or cannot_connect(channel):
                self._by_loop = {k: v for k, v in self._by_loop.items() if not k.is_closed()}
                channel = self._by_loop[loop] = _open(url)
        return channel

    async def aclose(self) -> None:
        """Close all the channels, which cancels their calls."""
        with self._lock:
            by_loop, self._by_loop = self._by_loop, {}
        for loop, channel in by_loop.items():
            if _runs_in_another_thread(loop):
                asyncio.run_coroutine_threadsafe(channel.close(), loop)
            else:
                await channel.close()


def cannot_connect(channel: grpc.aio.Channel) -> bool:
    return channel.get_state() is grpc.ChannelConnectivity.TRANSIENT_FAILURE


def _open(url: httpx.URL) -> grpc.aio.Channel:
    is_plaintext = url.scheme == "http"
    host = f"[{url.host}]" if ":" in url.host else url.raw_host.decode()
    # Without the scheme, gRPC would take a host named "unix" for a kind of address.
    target = f"dns:///{host}:{url.port or (80 if is_plaintext else 443)}"
    if is_plaintext:
        return grpc.aio.insecure_channel(target, _OPTIONS)
    return grpc.aio.secure_channel(target, grpc.ssl_channel_credentials(), _OPTIONS)


def _runs_in_another_thread(loop: asyncio.AbstractEventLoop) -> bool:
    return loop.is_running() and not (is_on_asyncio() and loop is asyncio.get_running_loop())
