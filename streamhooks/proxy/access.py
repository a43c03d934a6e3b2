"""Who may use the proxy."""

from __future__ import annotations

from hmac import compare_digest
from urllib.parse import unquote_plus

from streamhooks._util.http_response import Headers
from streamhooks.errors import ConfigError
from streamhooks.relay.apis import APIS, Api
from streamhooks.relay.failures import Refusal
from streamhooks.relay.headers import value_of

_SHORTEST_TOKEN = 16
_KEYS = (*(api.key_header for api in APIS), b"api-key")  # the last is Azure's
# With these, a caller could spend the proxy's key on another account.
_ACCOUNTS = (b"openai-organization", b"openai-project", b"x-goog-user-project", b"cookie")


class Access:
    def __init__(self, token: str | None, *, holds_key: bool) -> None:
        if token is not None and len(token.strip()) < _SHORTEST_TOKEN:
            raise ConfigError(f"the token must have at least {_SHORTEST_TOKEN} characters")
        self._token = token.strip().encode() if token else None
        self._holds_key = holds_key

    def has_token(self, headers: Headers) -> bool:
        offered = (value for name, value in headers if name in (*_KEYS, b"x-streamhooks-token"))
        return self._token is None or any(map(self._is_token, offered))

    def admit(self, headers: Headers, keys_in_query: list[str]) -> None:
        is_in_query = any(self._is_token(key.encode()) for key in keys_in_query)
        if not (is_in_query or self.has_token(headers)):
            message = "give the proxy's token as the API key, or in x-streamhooks-token"
            raise Refusal(message, status=401, code="invalid_api_key")
        if self._holds_key and self._token is None and value_of(headers, b"origin") is not None:
            # Any page that is open in a browser can post to loopback.
            message = "a proxy that holds a key takes requests from a browser only with a token"
            raise Refusal(message, status=403, code="token_required")

    def without_credentials(self, headers: Headers, *, sends_key: bool) -> Headers:
        """Less the token, and less the caller's own key if the proxy sends one."""
        if sends_key:
            return [pair for pair in headers if pair[0] not in (*_KEYS, *_ACCOUNTS)]
        return [(name, value) for name, value in headers if not self._is_token(value)]

    def query_without_credentials(self, query: str, api: Api, *, sends_key: bool) -> str:
        """The same for a query, whose other parameters stay as they are."""
        kept = []
        for parameter in query.split("&"):
            name, _, value = map(unquote_plus, parameter.partition("="))
            is_callers_key = sends_key and name == api.key_parameter
            if not (is_callers_key or self._is_token(value.encode())):
                kept.append(parameter)
        return "&".join(kept)

    def _is_token(self, value: bytes) -> bool:
        bare = value[7:] if value[:7].lower() == b"bearer " else value
        return self._token is not None and compare_digest(bare.strip(), self._token)
