"""Says what a failed gRPC call would have been over HTTP."""

from __future__ import annotations

from contextlib import suppress

import httpx
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2
from grpc import StatusCode
from grpc.aio import AioRpcError

from streamhooks.wires.codec import Json

# As google/rpc/code.proto maps them. Any other code is a 500.
_HTTP_STATUSES = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.OUT_OF_RANGE: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.ALREADY_EXISTS: 409,
    StatusCode.ABORTED: 409,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.CANCELLED: 499,
    StatusCode.UNIMPLEMENTED: 501,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}


def error_response(error: AioRpcError) -> httpx.Response:
    """Make the response for a call that failed before its first message."""
    delay = _requested_delay(error)
    headers = {} if delay is None else {"retry-after": str(delay)}
    return httpx.Response(_http_status(error), headers=headers, json=error_object(error))


def error_object(error: AioRpcError) -> Json:
    """Write an error as the REST API does."""
    name = error.code().name
    message = error.details() or name
    return {"error": {"code": _http_status(error), "message": message, "status": name}}


def is_cut(error: AioRpcError) -> bool:
    """Whether this is how gRPC reports a lost connection, or a stream that was reset."""
    if error.code() is StatusCode.INTERNAL:
        return "RST_STREAM" in (error.details() or "")
    return error.code() in (StatusCode.UNAVAILABLE, StatusCode.CANCELLED)


def is_response_too_large(error: AioRpcError) -> bool:
    return _is_too_large(error) and "CLIENT: " in (error.details() or "")


def _is_too_large(error: AioRpcError) -> bool:
    """gRPC gives this the code of a rate limit, so only its words tell the two apart."""
    is_exhausted = error.code() is StatusCode.RESOURCE_EXHAUSTED
    return is_exhausted and "message larger than max" in (error.details() or "")


def _http_status(error: AioRpcError) -> int:
    return 413 if _is_too_large(error) else _HTTP_STATUSES.get(error.code(), 500)


def _requested_delay(error: AioRpcError) -> float | None:
    """Return the seconds in the error's `RetryInfo`, which is gRPC's `Retry-After`."""
    serialized = (error.trailing_metadata() or {}).get("grpc-status-details-bin") or b""
    info = error_details_pb2.RetryInfo()
    with suppress(DecodeError):
        for detail in status_pb2.Status.FromString(serialized).details:
            if detail.Unpack(info):
                return float(info.retry_delay.seconds + info.retry_delay.nanos / 1e9)
    return None
