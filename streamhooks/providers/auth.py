"""Puts credentials on a request."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import anyio.to_thread

from streamhooks._util.callbacks import call_without_blocking
from streamhooks.errors import ConfigError, ProviderError, describe_raised
from streamhooks.providers.protocol import ApiKey

if TYPE_CHECKING:
    import httpx

# Adds credentials to a request. It returns the secrets that it used, so that they can be kept
# out of error messages.
Authorize: TypeAlias = Callable[["httpx.Request"], Awaitable[list[str]]]


def checked_key(key: object) -> str:
    """Return the key without surrounding white space, or raise if it cannot go in a header."""
    if not isinstance(key, str):
        raise ConfigError(f"an API key is a string, not {type(key).__name__}")
    key = key.strip()
    if not (key.isascii() and key.isprintable()):
        raise ConfigError("the API key holds a character that cannot be sent in a header")
    return key


def key_in_header(header: str, key: ApiKey) -> Authorize:
    """Send the key in `header`. A key that is a function is called for each request."""

    async def authorize(request: httpx.Request) -> list[str]:
        secret = checked_key(await _fetch_token(key) if callable(key) else key)
        if secret:
            request.headers[header] = f"Bearer {secret}" if header == "authorization" else secret
        return [secret]

    return authorize


async def _fetch_token(get_token: Callable[[], str | Awaitable[str]]) -> object:
    try:
        return await call_without_blocking(get_token)  # a refresh is usually an HTTP call
    except Exception as error:
        raise ProviderError(f"the token callback raised {describe_raised(error)}") from error


class AwsSigner:
    """Signs requests with AWS Signature Version 4, and the credentials that botocore finds."""

    def __init__(self, region: str) -> None:
        self._region = region
        self._credentials: Any = None
        self._credentials_lock = threading.Lock()

    async def __call__(self, request: httpx.Request) -> list[str]:
        return await anyio.to_thread.run_sync(self._sign, request, abandon_on_cancel=True)

    def _sign(self, request: httpx.Request) -> list[str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        credentials = self._current_credentials()
        headers = {"content-type": request.headers["content-type"]}
        signed = AWSRequest("POST", str(request.url), headers, request.content)
        SigV4Auth(credentials, "bedrock", self._region).add_auth(signed)
        request.headers.update(dict(signed.headers))
        return [credentials.access_key, credentials.secret_key, credentials.token or ""]

    def _current_credentials(self) -> Any:
        import botocore.session
        from botocore.exceptions import BotoCoreError

        try:
            with self._credentials_lock:
                if self._credentials is None:
                    self._credentials = botocore.session.Session().get_credentials()
            if self._credentials is None:
                raise ConfigError("bedrock needs AWS credentials, or AWS_BEARER_TOKEN_BEDROCK")
            return self._credentials.get_frozen_credentials()
        except BotoCoreError as error:
            raise ConfigError(f"bedrock cannot get AWS credentials: {error}") from None
