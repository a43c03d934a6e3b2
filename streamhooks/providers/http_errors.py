"""Turns HTTP failures into our errors, and says which of them are worth a retry."""

from __future__ import annotations

import json
import os
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import contextmanager, suppress

import anyio
import httpx

from streamhooks import limits
from streamhooks._util.decompression import ENCODINGS, DecompressionError, Decompressor
from streamhooks.errors import ProviderError
from streamhooks.providers.backoff import is_worth_retrying
from streamhooks.wires.decoding import error_message

_LONGEST_MESSAGE = 1000
SHORTEST_SECRET = 8  # anything shorter is a placeholder, and likely a word
_ERROR_BODY_SECONDS = 5
_LONG_PIECE_BYTES = 2**16
_MAX_CAUSE_DEPTH = 10
_BUSY = (429, 503)
_MAY_QUOTE_BANS = ("bad_words", "grammar", "\\")  # their fields, and any escape


class TransientError(ProviderError):
    """A failure that may not recur."""


@contextmanager
def scrubbed(secrets: Collection[str]) -> Iterator[None]:
    """Remove `secrets` from a `ProviderError`, since some servers quote the key that they refuse.

    The error is raised again as a plain `ProviderError`, with a message of bounded length.
    """
    try:
        yield
    except ProviderError as error:
        message = error.message
        for secret in secrets:
            if len(secret) >= SHORTEST_SECRET:
                message = message.replace(secret, "[key]")
        raise ProviderError(message[:_LONGEST_MESSAGE], status=error.status) from None


@contextmanager
def without_quotes_of(banned: Collection[str]) -> Iterator[None]:
    """A refusal may quote its request, and the strings that a retry bans may be blocked text.

    So only the status and the message are kept, and the message only if it cannot be such a quote.
    """
    try:
        yield
    except ProviderError as error:
        if not banned or error.status in _BUSY:
            raise
        message = error.message
        starts = [string[: limits.BANNED_CHARACTERS].strip() for string in banned]
        if any(word in message for word in (*_MAY_QUOTE_BANS, *filter(None, starts))):
            message = "the server refused a retry, in words that may quote what it was to avoid"
        raise ProviderError(message, status=error.status) from None


def transport_error(error: httpx.RequestError, url: httpx.URL) -> ProviderError:
    """Make the error for a request that failed before any of the reply had arrived."""
    address = url.netloc.decode()
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return TransientError(f"cannot connect to {address}: {describe(error)}")
    message = f"no answer from {address}: {describe(error)}"
    if isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError):
        return TransientError(message)
    return ProviderError(message)


def decompressed(response: httpx.Response) -> AsyncIterator[bytes]:
    """Return the chunks of the body, refusing more than one layer of compression.

    httpx would unpack each chunk in one go, however large that makes it.
    """
    encoding = response.headers.get("content-encoding", "").strip().lower()
    if "," in encoding:
        raise ProviderError("the response is compressed more than once")
    if encoding not in ENCODINGS or response.is_stream_consumed:
        return response.aiter_bytes()
    try:
        return _unpacked(response.aiter_raw(), Decompressor(encoding))
    except ImportError as error:
        raise ProviderError(f"a response in {encoding} needs the package {error.name}") from None


async def _unpacked(chunks: AsyncIterator[bytes], reader: Decompressor) -> AsyncIterator[bytes]:
    try:
        async for chunk in chunks:
            for piece in filter(None, reader.feed(chunk)):
                yield piece
                if len(piece) > _LONG_PIECE_BYTES:  # other streams get a turn during a bomb
                    await anyio.lowlevel.checkpoint()
        reader.finish()
    except DecompressionError as error:
        raise httpx.DecodingError(f"the body {error}") from None


async def error_body(response: httpx.Response) -> bytes:
    """Read as much of a failed response as arrives within the limits on time and size."""
    body = b""
    with anyio.move_on_after(_ERROR_BODY_SECONDS), suppress(httpx.RequestError):
        async for chunk in decompressed(response):
            body += chunk
            if len(body) > limits.ERROR_BODY_BYTES:
                break
    return body


def message_in(body: bytes) -> str:
    """Return the message of a JSON error, or else the whole body on one line."""
    try:
        message = error_message(json.loads(body))
    except (ValueError, RecursionError):
        message = None
    return message or " ".join(body.decode("utf-8", "replace").split())


async def status_error(response: httpx.Response) -> ProviderError:
    """Make the error for a response whose status is not 2xx."""
    message = message_in(await error_body(response)) or response.reason_phrase
    status = response.status_code
    if is_worth_retrying(status, response.headers):
        return TransientError(message, status=status)
    return ProviderError(message, status=status)


def describe(error: BaseException) -> str:
    """Say briefly what failed, in the operating system's words if httpx has wrapped them."""
    cause: BaseException | None = error
    for _ in range(_MAX_CAUSE_DEPTH):
        if isinstance(cause, ConnectionError) and cause.errno:
            return os.strerror(cause.errno)
        if isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        elif cause is not None:
            cause = cause.__cause__ or cause.__context__
    # A protocol error quotes the bytes that it could not read.
    detail = "" if isinstance(error, httpx.ProtocolError) else str(error)
    return detail or type(error).__name__
