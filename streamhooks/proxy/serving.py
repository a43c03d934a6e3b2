"""`streamhooks serve`: the proxy on uvicorn."""

from __future__ import annotations

import ipaddress
import json
import logging
import os
import socket
import tempfile
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field

import uvicorn
from uvicorn.supervisors import Multiprocess

from streamhooks.client.async_client import Client
from streamhooks.errors import ConfigError
from streamhooks.hooks.plugin_files import plugins_for
from streamhooks.loop.options import Rewind, ThinkTagsOption
from streamhooks.providers.pool import TransportName
from streamhooks.proxy.app import Proxy, logger
from streamhooks.proxy.collector import PacedCollector

_SETTINGS = "STREAMHOOKS_WORKER_SETTINGS"  # how workers, which are new processes, get them
_TOKEN = "STREAMHOOKS_TOKEN"


@dataclass(frozen=True, slots=True)
class Settings:
    """The options from which each worker builds its own proxy."""

    upstream: str | dict[str, str] | None
    model: str | None
    base_url: str | None
    rules: list[str]
    plugins: list[str]
    api_key_env: str | dict[str, str] | None
    max_body_bytes: int
    keep_alive: float
    rewind: Rewind = "none"
    fallback: str | None = None
    prefill: bool = False
    think_tags: ThinkTagsOption = True
    shadow: list[str] = field(default_factory=list)
    transport: TransportName | None = None

    def build(self) -> tuple[Proxy, Client]:
        key = self._key()
        if self.model and isinstance(key, dict):
            raise ConfigError("with -m, --api-key-env takes one variable and no API")
        if self.base_url and not self.model:
            raise ConfigError("--base-url goes with -m; for a proxy to a server, use --upstream")
        if self.think_tags == "closing" and not self.model:
            raise ConfigError("--closing-think-tag goes with -m; an upstream's text stays text")
        client = Client(
            self.model,
            base_url=self.base_url,
            api_key=key if self.model and isinstance(key, str) else None,
            rules=self.rules,
            plugins=plugins_for(self.plugins),
            shadow=self.shadow,
            think_tags=self.think_tags,
            rewind=self.rewind,
            fallback=self.fallback,
            transport=self.transport,
        )
        proxy = Proxy(
            client,
            upstream=self.upstream,
            api_key=None if self.model else key,
            token=os.environ.get(_TOKEN) or None,
            max_body_bytes=self.max_body_bytes,
            keep_alive=self.keep_alive,
            prefill=self.prefill,
        )
        return proxy, client

    def _key(self) -> str | dict[str, str] | None:
        if isinstance(self.api_key_env, dict):
            return {api: _key_in(variable) for api, variable in self.api_key_env.items()}
        return _key_in(self.api_key_env) if self.api_key_env else None


def _key_in(variable: str) -> str:
    key = os.environ.get(variable)
    if not key:
        raise ConfigError("the variable that --api-key-env names is not set")
    return key


def serve(settings: Settings, *, host: str, port: int, workers: int, drain: int) -> None:
    _log_to_stderr()
    app, client = settings.build()  # also with workers, so that a mistake is one clear line
    family, address = _resolve(host, port)
    is_local = ipaddress.ip_address(address[0].partition("%")[0]).is_loopback
    if app.holds_key and not is_local and not os.environ.get(_TOKEN):
        raise ConfigError(f"the proxy holds a key, so to listen on {host} it needs {_TOKEN}")
    config = uvicorn.Config(
        PacedCollector(app) if workers == 1 else f"{__name__}:worker",
        factory=workers > 1,
        workers=workers,
        access_log=False,  # it would show query strings, which may hold keys
        log_level="warning",
        server_header=False,
        ws="none",
        lifespan="on",
        timeout_graceful_shutdown=drain,
        timeout_keep_alive=75,  # longer than a load balancer keeps an idle connection
    )
    with ExitStack() as stack:
        try:
            listener = socket.create_server(address, family=family, backlog=config.backlog)
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise ConfigError(f"cannot listen on {host}:{port}: {cause}") from None
        stack.enter_context(listener)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
        names = ", ".join(client.plugin_names) or "none, so nothing is checked"
        if settings.shadow:
            names += f"; in shadow: {', '.join(settings.shadow)}"
        shown = f"[{host}]" if ":" in host else host
        logger.info(
            "listening on http://%s:%d; plugins: %s", shown, listener.getsockname()[1], names
        )
        if workers == 1:
            uvicorn.Server(config).run([listener])
            return
        os.environ[_SETTINGS] = json.dumps(asdict(settings))
        if not os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(
                tempfile.TemporaryDirectory()
            )
        _Workers(config, sockets=[listener]).run()


class _Workers(Multiprocess):
    def terminate_all(self) -> None:
        # Or connections would queue up while the workers drain, and never be answered.
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def worker() -> PacedCollector:
    _log_to_stderr()
    proxy, _ = Settings(**json.loads(os.environ[_SETTINGS])).build()
    return PacedCollector(proxy)


def _resolve(host: str, port: int) -> tuple[socket.AddressFamily, tuple[str, int]]:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError):
        raise ConfigError(f"cannot find the address of the host {host!r}") from None
    return family, (str(address[0]), port)


def _log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.getLogger("streamhooks").addHandler(handler)
    logging.getLogger("streamhooks").setLevel(logging.INFO)
    logging.getLogger("uvicorn.error").addFilter(_is_not_about_websockets)


def _is_not_about_websockets(record: logging.LogRecord) -> bool:
    """We refuse them on purpose, and uvicorn would advise installing a library for them."""
    return not str(record.msg).startswith(("Unsupported upgrade", "No supported WebSocket"))
