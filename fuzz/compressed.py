"""Compressed requests and responses, against what was packed and against the libraries' readers."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module

import zstandard

from fuzz.choices import Choices, cut
from streamhooks._util.decompression import DecompressionError, Decompressor
from streamhooks.relay.compression import unpacked
from streamhooks.relay.failures import Refusal

_PACKERS: list[tuple[str, Callable[[bytes], bytes]]] = [
    ("gzip", partial(gzip.compress, mtime=0)),
    ("gzip", partial(gzip.compress, compresslevel=0, mtime=0)),
    ("deflate", zlib.compress),
    ("deflate", partial(zlib.compress, wbits=-zlib.MAX_WBITS)),
    ("zstd", zstandard.compress),
    ("zstd", zstandard.ZstdCompressor(write_checksum=True, write_content_size=False).compress),
]
with suppress(ImportError):
    _PACKERS.append(("br", import_module("brotli").compress))

_TEXTS = (b"", b"a", b'data: {"a":1}\n\n', bytes(range(256)) * 2, b"ab" * 3000)
_LIMIT = 8000


def _as_response(encoding: str, chunks: list[bytes]) -> bytes | None:
    decompressor = Decompressor(encoding)
    try:
        plain = b"".join(piece for chunk in chunks for piece in decompressor.feed(chunk))
        decompressor.finish()
    except DecompressionError:
        return None
    return plain


def _as_request(encoding: str, body: bytes) -> bytes | None:
    try:
        return unpacked(body, [(b"content-encoding", encoding.encode())], _LIMIT)
    except Refusal:
        return None


def compressed(data: bytes) -> None:
    choices = Choices(data)
    encoding, pack = choices.one_of(_PACKERS)
    count = 1 + choices.below(3) if encoding in ("gzip", "zstd") else 1
    texts = [choices.one_of(_TEXTS) for _ in range(count)]
    frames = [*map(pack, texts)]
    body = b"".join(frames)
    expected: bytes | None = b"".join(texts)
    damage = choices.one_of(["none", "cut", "changed"])
    if damage == "cut" and len(frames[-1]) > 1:
        body, expected = body[: -1 - choices.below(len(frames[-1]) - 1)], None
    elif damage == "changed":
        at = choices.below(len(body))
        body = body[:at] + bytes([choices.below(256)]) + body[at + choices.below(2) :]
        expected = _as_response(encoding, [body])
        if expected is not None and encoding == "gzip":
            assert expected == gzip.decompress(body)
        elif expected is not None and encoding == "zstd":
            reader = zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True)
            assert expected == reader.read()
    cuts = [[body]]
    if damage != "changed" or encoding != "zstd":  # it checks less of a frame that it gets whole
        cuts += [cut(body, 1), cut(body, 2 + choices.below(40))]
    if damage == "none":
        cuts.append(frames)
    for chunks in cuts:
        assert _as_response(encoding, chunks) == expected, (encoding, chunks)
    if encoding in ("gzip", "zstd"):
        is_too_large = expected is not None and len(expected) > _LIMIT
        assert _as_request(encoding, body) == (None if is_too_large else expected), body
