"""Unpacks the body of a compressed request. It goes upstream unpacked."""

from __future__ import annotations

import gzip
import io
import zlib
from collections.abc import Callable

from streamhooks._util.http_response import Headers
from streamhooks.relay.failures import Refusal, malformed, too_large

_PIECE_BYTES = 1 << 16


def unpacked(body: bytes, headers: Headers, limit: int) -> bytes:
    """Return the plain body. Raise `Refusal` as soon as it grows past `limit` bytes."""
    named = b",".join(value for name, value in headers if name.lower() == b"content-encoding")
    encodings = [word.strip() for word in named.lower().split(b",")]
    match [encoding for encoding in encodings if encoding not in (b"", b"identity")]:
        case []:
            return body
        case [b"gzip" | b"x-gzip"]:
            return _from_gzip(body, limit)
        case [b"zstd"]:
            return _from_zstd(body, limit)
    raise Refusal("a compressed request must have one layer of gzip or zstd", status=415)


def _from_gzip(body: bytes, limit: int) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(body)) as reader:
            return _read_all(reader.read, limit)
    except (OSError, EOFError, zlib.error):
        raise malformed("the request's body is not valid gzip") from None


def _from_zstd(body: bytes, limit: int) -> bytes:
    try:
        import zstandard  # the proxy's extra has it, and the transport may do without
    except ImportError:
        raise Refusal("a request in zstd needs the package zstandard", status=415) from None
    try:
        with zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True) as reader:
            return _read_all(reader.read, limit)
    except zstandard.ZstdError:
        raise malformed("the request's body is not valid zstd") from None


def _read_all(read: Callable[[int], bytes], limit: int) -> bytes:
    plain = bytearray()
    while piece := read(_PIECE_BYTES):
        plain += piece
        if len(plain) > limit:
            raise too_large(limit)
    return bytes(plain)
