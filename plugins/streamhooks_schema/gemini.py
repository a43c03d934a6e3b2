"""Turns Gemini's dialect of OpenAPI schemas into JSON Schema.

A request does not say which of the two it has. So only spellings that mean nothing in JSON Schema
are changed, and a schema that names its draft is left alone.
"""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from streamhooks_schema.nodes import BY_NAME, FOR_MEMBERS, IN_PLACE

_COUNTS = {
    f"{bound}_{what}": bound + what.capitalize()
    for bound in ("min", "max")
    for what in ("items", "length", "properties")
}
_SPELLINGS = {**_COUNTS, "any_of": "anyOf", "additional_properties": "additionalProperties"}
_DEFINITIONS = ("$defs", "definitions", "defs")
_COMBINING = ("$ref", "allOf", "anyOf", "oneOf", "const")


def as_json_schema(given: Any) -> Any:
    if isinstance(given, list):
        return [as_json_schema(each) for each in given]
    if not isinstance(given, dict) or "$schema" in given:
        return given
    schema: dict[str, Any] = {}
    for name, value in given.items():
        keyword = _SPELLINGS.get(name) or name
        if value is None and keyword != "const":  # a field that an SDK's object left unset
            continue
        if keyword in IN_PLACE or keyword in FOR_MEMBERS:
            value = as_json_schema(value)
        elif keyword in (*BY_NAME, *_DEFINITIONS) and isinstance(value, dict):
            value = {key: as_json_schema(each) for key, each in value.items()}
        elif keyword in _COUNTS.values():
            value = _unquoted(value)  # protobuf writes its 64-bit integers as strings
        elif keyword == "ref" and str(value).startswith("#/defs/"):
            keyword = "$ref"
        schema[keyword] = value
    _convert_type(schema)
    if schema.get("nullable") is True:
        _admit_null(schema)
    return schema


def _convert_type(schema: dict[str, Any]) -> None:
    if not isinstance(schema.get("type"), str):
        return
    kind = schema["type"] = schema["type"].lower()
    if kind == "type_unspecified":
        del schema["type"]
    elif kind in ("integer", "number", "boolean") and isinstance(schema.get("enum"), list):
        schema["enum"] = [_unquoted(choice) for choice in schema["enum"]]  # all are strings there


def _admit_null(schema: dict[str, Any]) -> None:
    if isinstance(schema.get("type"), str):
        schema["type"] = [schema["type"]]
    for keyword, null in (("type", "null"), ("enum", None)):
        if isinstance(schema.get(keyword), list) and null not in schema[keyword]:
            schema[keyword] = [*schema[keyword], null]
    if others := {keyword: schema.pop(keyword) for keyword in _COMBINING if keyword in schema}:
        schema["anyOf"] = [others, {"type": "null"}]


def _unquoted(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError):
            return json.loads(value)
    return value
