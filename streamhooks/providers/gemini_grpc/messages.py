"""Converts between the JSON of Gemini's REST API and its protocol buffers."""

from __future__ import annotations

from typing import Any

from google.ai.generativelanguage_v1beta import types
from google.protobuf import json_format
from google.protobuf.message import DecodeError

from streamhooks.errors import ConfigError
from streamhooks.wires.codec import Json
from streamhooks.wires.response import not_valid

_Request = types.GenerateContentRequest.pb()
_Response = types.GenerateContentResponse.pb()

_LARGEST_EXACT_INTEGER = 2**53  # in a double


def serialize_request(model: str, body: Json) -> bytes:
    """Serialize a REST body, or raise `ConfigError` if the protos cannot hold all of it."""
    fields = _checked_fields({**body, "model": model}, _Request.DESCRIPTOR, "")
    try:
        serialized: bytes = json_format.ParseDict(fields, _Request()).SerializeToString()
    except (json_format.ParseError, ValueError, OverflowError) as error:
        raise ConfigError(f"gemini-grpc cannot send the request: {error}") from None
    return serialized


def parse_response(serialized: bytes) -> Json:
    """Return the object that the REST API would have sent for this message."""
    try:
        response = json_format.MessageToDict(_Response.FromString(serialized))
    except (DecodeError, json_format.Error, ValueError) as error:
        raise not_valid("gemini", error) from None
    for candidate in response.get("candidates", ()):
        if "finishReason" in candidate:  # one that is newer than the protos is a number
            candidate["finishReason"] = str(candidate["finishReason"])
        for part in candidate.get("content", {}).get("parts", ()):
            if "args" in (call := part.get("functionCall", {})):
                call["args"] = _restored_arguments(call["args"])
    return response


def _restored_arguments(value: Any) -> Any:
    """A `Struct` has only doubles, and its keys come in an order that varies between processes."""
    if isinstance(value, dict):
        return {key: _restored_arguments(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [_restored_arguments(item) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) <= _LARGEST_EXACT_INTEGER:
        return int(value)
    return value


def _checked_fields(fields: Json, message_type: Any, prefix: str) -> Json:
    """Refuse a field that `message_type` lacks, by its whole name."""
    known = {name: field for field in message_type.fields for name in (field.name, field.json_name)}
    checked = {}
    for name, value in fields.items():
        if name not in known:
            raise _unsupported(f"setting {prefix}{name}")
        checked[name] = _checked_value(value, known[name], prefix + name)
    return checked


def _checked_value(value: Any, field: Any, path: str) -> Any:
    if isinstance(value, list):
        return [_checked_value(item, field, path) for item in value]
    if field.enum_type and isinstance(value, str):
        if value.upper() not in field.enum_type.values_by_name:
            raise _unsupported(f"value {value!r} for {path}")
        return value.upper()  # REST takes either case
    message_type = field.message_type
    if not message_type or not isinstance(value, dict):
        return value
    if message_type.full_name.startswith("google.protobuf."):  # any JSON, such as a tool's schema
        return value
    if message_type.GetOptions().map_entry:
        item_field = message_type.fields_by_name["value"]
        return {key: _checked_value(v, item_field, f"{path}.{key}") for key, v in value.items()}
    return _checked_fields(value, message_type, f"{path}.")


def _unsupported(what: str) -> ConfigError:
    return ConfigError(
        f"gemini-grpc has no {what}; if the REST API has it, use the provider gemini, "
        "or upgrade google-ai-generativelanguage"
    )
