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

# Returns the secrets that it used, so that they can be kept out of error messages.
Authorize: TypeAlias = Callable[["httpx.Request"], Awaitable[list[str]]]


def checked_key(key: object) -> str:
    if not isinstance(key, str):
        raise ConfigError(f"an API key is a string, not {type(key).__name__}")
    if not (key.strip().isascii() and key.strip().isprintable()):
        raise ConfigError("the API key holds a character that cannot be sent in a header")
    return key.strip()


def key_in_header(header: str, key: ApiKey) -> Authorize:
    async def authorize(request: httpx.Request) -> list[str]:
        secret = checked_key(await _fetch(key) if callable(key) else key)
        if secret:
            request.headers[header] = f"Bearer {secret}" if header == "authorization" else secret
        return [secret]

    return authorize


async def _fetch(get_token: Callable[[], str | Awaitable[str]]) -> object:
    try:
        return await call_without_blocking(get_token)  # a refresh is usually an HTTP call
    except Exception as error:
        raise ProviderError(f"the token callback raised {describe_raised(error)}") from error


class AwsSigner:
    """Signature version 4, with the credentials that botocore finds."""

    def __init__(self, region: str) -> None:
        self._region = region
        self._credentials: Any = None
        self._finding = threading.Lock()

    async def __call__(self, request: httpx.Request) -> list[str]:
        return await anyio.to_thread.run_sync(self._sign, request, abandon_on_cancel=True)

    def _sign(self, request: httpx.Request) -> list[str]:
        import botocore.session
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.exceptions import BotoCoreError

        try:
            with self._finding:
                self._credentials = (
                    self._credentials or botocore.session.Session().get_credentials()
                )
            if self._credentials is None:
                raise ConfigError("bedrock needs AWS credentials, or AWS_BEARER_TOKEN_BEDROCK")
            current = self._credentials.get_frozen_credentials()
        except BotoCoreError as error:
            raise ConfigError(f"bedrock cannot get AWS credentials: {error}") from None
        headers = {"content-type": request.headers["content-type"]}
        signed = AWSRequest("POST", str(request.url), headers, request.content)
        SigV4Auth(current, "bedrock", self._region).add_auth(signed)
        request.headers.update(dict(signed.headers))
        return [current.access_key, current.secret_key, current.token or ""]
