"""Unpacks the body of a compressed request. It goes upstream unpacked."""

from __future__ import annotations

from streamhooks import limits
from streamhooks._util.decompression import DecompressionError, Decompressor
from streamhooks._util.http_response import Headers
from streamhooks.relay.failures import Refusal, malformed, too_large


def encodings_in(headers: Headers) -> list[bytes]:
    named = b",".join(value for name, value in headers if name.lower() == b"content-encoding")
    encodings = [word.strip() for word in named.lower().split(b",")]
    return [encoding for encoding in encodings if encoding not in (b"", b"identity")]


def unpacked(body: bytes, headers: Headers, limit: int) -> bytes:
    """Return the plain body. Raise `Refusal` as soon as it grows past `limit` bytes."""
    match encodings_in(headers):
        case []:
            return body
        case [b"gzip" | b"x-gzip"]:
            return _decompressed(body, "gzip", limit)
        case [b"zstd"]:
            return _decompressed(body, "zstd", limit)
    raise Refusal("a compressed request must have one layer of gzip or zstd", status=415)


def _decompressed(body: bytes, encoding: str, limit: int) -> bytes:
    try:
        decompressor = Decompressor(encoding)
    except ImportError:  # the proxy's extra has it, and the transport may do without
        raise Refusal("a request in zstd needs the package zstandard", status=415) from None
    plain = bytearray()
    try:
        for piece in decompressor.feed(body):
            plain += piece
            if len(plain) > limit:
                raise too_large(limit)
            if decompressor.frames > limits.REQUEST_FRAMES:
                raise DecompressionError(f"has more than {limits.REQUEST_FRAMES:,} frames")
        decompressor.finish()
    except DecompressionError as error:
        raise malformed(f"the request's body {error}") from None
    return bytes(plain)
