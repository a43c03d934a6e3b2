"""Unpacks a compressed body while it arrives, a bounded piece at a time.

A few kilobytes of zstd or Brotli can stand for gigabytes. So each library is given only a slice of
the input at once, and the caller can stop between two pieces.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from streamhooks import limits

# At their highest ratios, these unpack to some 4 MiB, 8 MiB and 32 MiB.
_SLICE_BYTES = {"gzip": 4096, "deflate": 4096, "zstd": 256, "br": 8}
_ZLIB_HEADER_BYTES = 2

ENCODINGS = frozenset(_SLICE_BYTES)


class DecompressionError(Exception):
    """Its message completes a sentence that begins with "the body"."""


class Decompressor:
    """Reads one of `ENCODINGS`. Raises `ImportError` if that needs a package which is missing.

    A body may be many frames in a row, which gzip calls members. `frames` counts those begun.
    """

    def __init__(self, encoding: str) -> None:
        self.frames = 0
        self._encoding = encoding
        self._frame: Any = None  # the library's reader of the frame that is open
        self._unread = b""
        self._error: type[Exception] = zlib.error
        if encoding == "zstd":
            import zstandard

            self._zstd = zstandard.ZstdDecompressor(max_window_size=limits.ZSTD_WINDOW_BYTES)
            self._error = zstandard.ZstdError
        elif encoding == "br":
            self._brotli = import_module("brotli" if find_spec("brotli") else "brotlicffi")
            self._error = self._brotli.error

    def feed(self, data: bytes) -> Iterator[bytes]:
        """Yield what each slice unpacks to, even if that is nothing."""
        size = _SLICE_BYTES[self._encoding]
        for start in range(0, len(data), size):
            self._unread += data[start : start + size]
            while self._unread and (self._frame or len(self._unread) >= _ZLIB_HEADER_BYTES):
                yield self._read()

    def finish(self) -> None:
        """Raise if the body ended within a frame."""
        if self._unread and self._encoding == "br":  # an empty body can be this one byte
            self._read()
        if self._frame or self._unread:
            raise DecompressionError(f"ends in the middle of its {self._encoding}")

    def _read(self) -> bytes:
        data, self._unread = self._unread, b""
        if self._frame is None:
            self._frame = self._open(data)
            self.frames += 1
        try:
            plain: bytes = self._frame.decompress(data)
        except self._error as error:
            if "too much memory" in str(error):
                window = f"{limits.ZSTD_WINDOW_BYTES:,} bytes"
                raise DecompressionError(f"needs a zstd window of more than {window}") from None
            raise DecompressionError(f"is not valid {self._encoding}") from None
        if self._frame.eof:
            self._unread, self._frame = self._frame.unused_data, None
        return plain

    def _open(self, start: bytes) -> Any:
        match self._encoding:
            case "zstd":
                return self._zstd.decompressobj()
            case "br":
                return _BrotliFrame(self._brotli.Decompressor())
            case "gzip":
                return zlib.decompressobj(zlib.MAX_WBITS | 16)
        # Some servers leave out the header that "deflate" is meant to have.
        has_header = start[0] & 0x0F == zlib.DEFLATED and int.from_bytes(start[:2]) % 31 == 0
        return zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)


class _BrotliFrame:
    """Gives Brotli's reader the interface that those of zlib and zstd share."""

    unused_data = b""

    def __init__(self, reader: Any) -> None:
        self.decompress = reader.process
        self._reader = reader

    @property
    def eof(self) -> bool:
        return bool(self._reader.is_finished())
