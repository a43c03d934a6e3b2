"""What a relayed client is told when there is no reply."""

from __future__ import annotations

from streamhooks._util.http_response import Headers
from streamhooks.errors import (
    ConfigError,
    LimitError,
    PluginError,
    ProviderError,
    StreamAbortedError,
    StreamhooksError,
)
from streamhooks.wires.codec import Json

_ANTHROPIC_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}
_GEMINI_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
}


class Refusal(StreamhooksError):
    """An error response that the relay makes itself. Its message is shown to the client.

    `code` says what kind of failure it is, and `param` names the field of the request at fault.
    """

    def __init__(
        self, message: str, *, status: int = 400, code: str = "not_supported", param: str = ""
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.param = param

    @property
    def may_pass(self) -> bool:
        """Whether the same request may well succeed later."""
        return self.code == "upstream_error" and (
            self.status >= 500 or self.status in (408, 409, 429)
        )


def openai_error(refusal: Refusal) -> Json:
    return {"error": _error_fields(refusal) | {"param": refusal.param or None}}


def anthropic_error(refusal: Refusal) -> Json:
    error = _error_fields(refusal)
    error["type"] = _ANTHROPIC_TYPES.get(refusal.status, error["type"])
    return {"type": "error", "error": error}


def gemini_error(refusal: Refusal) -> Json:
    """Google's `code` is the HTTP status, so ours is the `reason` in the details."""
    usual = "INVALID_ARGUMENT" if refusal.status < 500 else "INTERNAL"
    info = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "domain": "streamhooks"}
    error = {
        "code": refusal.status,
        "message": str(refusal),
        "status": _GEMINI_STATUSES.get(refusal.status, usual),
        "details": [info | {"reason": refusal.code}],
    }
    return {"error": error}


def _error_fields(refusal: Refusal) -> Json:
    kind = "invalid_request_error" if refusal.status < 500 else "api_error"
    return {"type": kind, "code": refusal.code, "message": str(refusal)}


def uncheckable(param: str, what: str) -> Refusal:
    """Refuse a request whose field `param` asks for `what`, which the plugins cannot check."""
    return Refusal(f"streamhooks cannot check {what}, so it refuses `{param}`", param=param)


def malformed(what: str) -> Refusal:
    return Refusal(what, code="invalid_request")


def too_large(limit: int) -> Refusal:
    return Refusal(f"the body is over {limit:,} bytes", status=413, code="request_too_large")


class UpstreamRefusal(ProviderError):
    """An error response from the upstream, kept whole so that it can be passed to the client."""

    def __init__(self, message: str, status: int, headers: Headers, body: bytes) -> None:
        super().__init__(message, status=status)
        self.headers = headers
        self.body = body


def refusal_for(error: StreamhooksError) -> Refusal:
    """Choose the status, code and message with which to report an error to the client."""
    match error:
        case Refusal():
            return error
        case StreamAbortedError():
            return Refusal(str(error), code="stream_aborted")
        case PluginError():  # its message names files on the server
            return Refusal(f"the plugin {error.plugin!r} failed", status=500, code="plugin_error")
        case ConfigError():
            return malformed(str(error))
        case LimitError():
            return Refusal(str(error), status=500, code="limit_exceeded")
    status = getattr(error, "status", None) or 0
    return Refusal(str(error), status=status if status >= 400 else 502, code="upstream_error")
