"""Which headers cross the relay."""

from __future__ import annotations

from collections.abc import Iterable

from streamhooks._util.http_response import Headers

_OF_ONE_HOP = frozenset(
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
_NOT_UPSTREAM = _OF_ONE_HOP | {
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
_NOT_DOWNSTREAM = _OF_ONE_HOP | {b"date", b"server", b"alt-svc", b"etag", b"content-md5"}


def for_upstream(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    kept = _without(headers, _NOT_UPSTREAM)
    return [pair for pair in kept if not pair[0].startswith((b"x-forwarded-", b"x-streamhooks-"))]


def for_client(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return _without(headers, _NOT_DOWNSTREAM)


def value_of(headers: Headers, name: bytes) -> str | None:
    return next((value.decode("latin-1") for key, value in headers if key.lower() == name), None)


def with_values(headers: Headers, values: dict[bytes, bytes]) -> Headers:
    return [*(pair for pair in headers if pair[0] not in values), *values.items()]


def _without(headers: Iterable[tuple[bytes, bytes]], names: frozenset[bytes]) -> Headers:
    lowered = [(name.lower(), value) for name, value in headers]
    listed = (value_of(lowered, b"connection") or "").lower().encode("latin-1").split(b",")
    names |= {name.strip() for name in listed}
    return [pair for pair in lowered if pair[0] not in names]
