"""The hosts and schemes that links may lead to, read as people type them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from ada_url import URL

from streamhooks import ConfigError

#: The schemes that are judged by their host, with their default ports.
WEB_SCHEMES = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21}

#: The longest name in DNS. markdown-it drops a longer host, and the path then takes its place.
HOST_CHARACTERS = 253

_ENTRY = re.compile(
    r"(?:(?:(?P<scheme>[^:/]+):)?//)?(?P<wildcard>\*\.)?"
    r"(?P<host>[^/?#]*?)(?::(?P<port>[0-9]{1,5}))?(?P<path>[/?#].*)?",
    re.DOTALL,
)
_NAME = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")
_IP_ADDRESS = re.compile(r"[0-9.]+|\[.*\]")
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*)(?::/*)?")


class Address(NamedTuple):
    """A host in the browser's spelling, without a final dot. A port of `None` stands for any."""

    host: str
    port: int | None


def address_of(url: str) -> Address | None:
    """Where a browser would connect for a URL of a web scheme, or `None` if it is invalid."""
    try:
        parsed = URL(url)
    except ValueError:
        return None
    port = int(parsed.port or WEB_SCHEMES[parsed.protocol.removesuffix(":")])
    return Address(parsed.hostname.removesuffix("."), port)


class AllowList:
    def __init__(self, hosts: Iterable[str], schemes: Iterable[str]) -> None:
        self._addresses = dict.fromkeys(map(_read_host, hosts))  # a set that keeps its order
        self.schemes = frozenset(map(_read_scheme, schemes))

    @property
    def names(self) -> list[str]:
        return [host if port is None else f"{host}:{port}" for host, port in self._addresses]

    def has(self, address: Address | None) -> bool:
        if address is None or len(address.host) > HOST_CHARACTERS:
            return False
        names = [address.host]
        if _NAME.fullmatch(address.host):
            labels = address.host.split(".")
            names += [".".join(["*", *labels[start:]]) for start in range(1, len(labels))]
        elif not _IP_ADDRESS.fullmatch(address.host):
            return False
        ports = (None, address.port)
        return any((name, port) in self._addresses for name in names for port in ports)


def _read_host(entry: str) -> Address:
    def error(cause: str) -> ConfigError:
        return ConfigError(f"allow: {entry!r} {cause}")

    if "@" in entry:
        raise ConfigError("allow: an entry has an '@'; give only the host, which comes after it")
    if re.search(r"[\s,;]", entry):
        raise error("is not one host; give a list, with one host in each string")
    parts = _ENTRY.fullmatch(entry)
    assert parts is not None  # every part is optional
    host = parts["host"]
    if parts["scheme"] and parts["scheme"].lower() not in WEB_SCHEMES:
        raise error("is not a web address; other schemes are allowed with `schemes`")
    if parts["path"] not in (None, "/", "/*") or "\\" in host:
        raise error("has a path, but only whole hosts can be allowed; leave the path out")
    if host.startswith("."):
        raise error(f"begins with a dot; write '*{host}' for subdomains, and {host[1:]!r} itself")
    if "*" in host:
        raise error("has a '*' that is not the whole first label, as it is in '*.example.com'")
    port = int(parts["port"]) if parts["port"] else None
    address = address_of(f"http://{host}:{port or 80}")
    if address is None or not (_NAME.fullmatch(address.host) or address.host.startswith("[")):
        raise error("is not a host, such as 'example.com', 'localhost:3000' or '[::1]'")
    if not parts["wildcard"]:
        return Address(address.host, port)
    if _IP_ADDRESS.fullmatch(address.host):
        raise error("is an IP address, which has no subdomains")
    return Address(f"*.{address.host}", port)


def _read_scheme(entry: str) -> str:
    match = _SCHEME.fullmatch(entry.lower())
    if match is None:
        raise ConfigError(f"schemes: {entry!r} is not a scheme, such as 'tel' or 'mailto'")
    scheme = match[1]
    if scheme in WEB_SCHEMES:
        raise ConfigError(f"schemes: {scheme!r} is judged by its host; list the hosts in `allow`")
    if scheme in ("javascript", "vbscript"):
        raise ConfigError(f"schemes: {scheme!r} runs code, which can reach any host")
    return scheme
