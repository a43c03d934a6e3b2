"""Decides which headers cross the relay, in each direction."""

from __future__ import annotations

from collections.abc import Iterable

from streamhooks._util.http_response import Headers

# These describe one connection, or the encoding of a body that the relay may rewrite.
_HOP_BY_HOP = frozenset(
    [
        b"connection",
        b"keep-alive",
        b"proxy-authenticate",
        b"proxy-authorization",
        b"proxy-connection",
        b"te",
        b"trailer",
        b"transfer-encoding",
        b"upgrade",
        b"content-length",
        b"content-encoding",
    ]
)
# A server that obeys an override would run another route than the one that we allowed.
_NOT_FOR_UPSTREAM = _HOP_BY_HOP | {
    b"host",
    b"accept-encoding",
    b"expect",
    b"forwarded",
    b"x-real-ip",
    b"x-http-method",
    b"x-http-method-override",
    b"x-method-override",
    b"x-original-url",
    b"x-rewrite-url",
}
_PREFIXES_NOT_FOR_UPSTREAM = (b"x-forwarded-", b"x-streamhooks-")
_NOT_FOR_CLIENT = _HOP_BY_HOP | {b"date", b"server", b"alt-svc", b"etag", b"content-md5"}


def for_upstream(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    """Return the headers of a client's request that may go upstream, with lower-case names."""
    kept = _without(headers, _NOT_FOR_UPSTREAM)
    return [
        (name, value) for name, value in kept if not name.startswith(_PREFIXES_NOT_FOR_UPSTREAM)
    ]


def for_client(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    """Return the headers of an upstream's response that may go back, with lower-case names."""
    return _without(headers, _NOT_FOR_CLIENT)


def value_of(headers: Headers, name: bytes) -> str | None:
    """Return the first value of a header. `name` must be in lower case."""
    for key, value in headers:
        if key.lower() == name:
            return value.decode("latin-1")
    return None


def with_values(headers: Headers, values: dict[bytes, bytes]) -> Headers:
    """Set these headers, replacing any of exactly the same name."""
    kept = [(name, value) for name, value in headers if name not in values]
    return [*kept, *values.items()]


def _without(headers: Iterable[tuple[bytes, bytes]], names: frozenset[bytes]) -> Headers:
    """Drop the named headers, and those that `Connection` lists as being for this hop alone."""
    lowered = [(name.lower(), value) for name, value in headers]
    connection = (value_of(lowered, b"connection") or "").lower().encode("latin-1")
    dropped = names | {name.strip() for name in connection.split(b",")}
    return [(name, value) for name, value in lowered if name not in dropped]
