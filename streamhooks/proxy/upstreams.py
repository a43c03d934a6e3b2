"""Which server each API's requests go to, and with which key."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import httpx

from streamhooks.errors import ConfigError, require_known
from streamhooks.providers.auth import checked_key
from streamhooks.providers.vendors import parse_url
from streamhooks.relay.apis import APIS, Api
from streamhooks.relay.failures import Refusal

_API_NAMES = [api.name for api in APIS]


@dataclass(frozen=True, slots=True)
class Server:
    root: httpx.URL
    #: The key that the proxy sends there in place of the caller's.
    key: str | None = field(repr=False)


class Upstreams:
    """Each setting is one value for all APIs, or a mapping from the names of some."""

    def __init__(
        self, upstream: str | Mapping[str, str], api_key: str | Mapping[str, str] | None
    ) -> None:
        roots = {name: _root(url) for name, url in _for_each_api(upstream).items()}
        if not roots:
            raise ConfigError("the proxy needs an upstream for at least one API")
        keys = _keys_for(roots, api_key)
        self._servers = {name: Server(root, keys.get(name)) for name, root in roots.items()}
        self.holds_key = bool(keys)

    def server_for(self, api: Api) -> Server:
        """Raise `Refusal` if there is none. Another API's server must not get the caller's key."""
        if api.name not in self._servers:
            raise Refusal(f"the proxy has no upstream for the API {api.name!r}", status=404)
        return self._servers[api.name]


def read_option(option: str, values: Sequence[str]) -> str | dict[str, str] | None:
    """Read a command's option that is given once as `VALUE`, or for each API as `API=VALUE`."""
    by_api: dict[str, str] = {}
    for value in values:
        named = re.fullmatch(r"([\w-]+)=(.*)", value)
        if named is None and len(values) == 1:
            return value
        if named is None or named[1] in by_api:
            raise ConfigError(f"give {option} either once, or once for each API as API=VALUE")
        by_api[named[1]] = named[2]
    return by_api or None


def _for_each_api(setting: str | Mapping[str, str]) -> dict[str, str]:
    if not isinstance(setting, Mapping):
        return dict.fromkeys(_API_NAMES, setting)
    for name in setting:
        require_known("API", name, _API_NAMES)
    return dict(setting)


def _keys_for(
    roots: dict[str, httpx.URL], api_key: str | Mapping[str, str] | None
) -> dict[str, str]:
    """A key belongs to one vendor, and no caller may be able to steer it to another."""
    if not api_key:
        return {}
    if isinstance(api_key, str):
        # A gateway has a path for each vendor, so the same host is not enough.
        if len({str(root).rstrip("/") for root in roots.values()}) > 1:
            raise ConfigError("one key cannot go to several upstreams; say which API it is for")
        return dict.fromkeys(roots, checked_key(api_key))
    keys = _for_each_api(api_key)
    for name, key in keys.items():
        if name not in roots:
            raise ConfigError(f"there is a key for the API {name!r}, but no upstream")
        if not key:
            raise ConfigError(f"the key for the API {name!r} is empty")
    return {name: checked_key(key) for name, key in keys.items()}


def _root(upstream: str) -> httpx.URL:
    url = parse_url(upstream)
    if url.userinfo:
        raise ConfigError("the upstream's URL cannot hold a password; give the proxy an API key")
    for version in ("/v1", "/v1beta"):
        if url.path.rstrip("/").endswith(version):
            raise ConfigError(
                f"the upstream is the root, without {version}, since a client's path has that"
            )
    return url
