"""Reads the form that a request asks its reply to have, in the terms of any vendor."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

# Paths to fields, in snake case. These hold a schema, or an object that describes the format.
JSON_FIELDS = (
    ("response_format",),  # Chat Completions, Cohere, Google's Interactions
    ("text", "format"),  # Responses
    ("output_format",),  # Anthropic
    ("output_config", "format"),
    ("output_config", "text_format"),  # Bedrock
    ("additional_model_request_fields", "output_config", "format"),
    ("generation_config", "response_schema"),  # Gemini
    ("generation_config", "response_json_schema"),
    ("generation_config", "response_format"),
    ("format",),  # Ollama
    ("json_schema",),  # llama.cpp
    ("structured_outputs",),  # vLLM
    ("guided_json",),
)
MIME_TYPE_FIELDS = (("response_mime_type",), ("generation_config", "response_mime_type"))
GRAMMAR_FIELDS = (("grammar",), ("guided_choice",), ("guided_regex",), ("guided_grammar",))

# Where an object that describes a format has its schema.
_SCHEMA_PLACES = (
    ("json_schema", "schema"),
    ("structure", "json_schema", "schema"),
    ("schema",),
    ("json",),
)
_SCHEMA_KEYWORDS = {"properties", "items", "enum", "const", "anyOf", "any_of", "oneOf", "allOf"}
_SCHEMA_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_MAPPINGS = (dict, Mapping)  # to ask for the first is many times quicker


def reply_schema_in(body: Mapping[str, Any]) -> dict[str, Any] | None:
    """The schema that the reply is to fit: `{}` for any JSON, and `None` if it need not be JSON."""
    if not may_name_format(body):
        return None
    mime_types = [found for path in MIME_TYPE_FIELDS if (found := field_at(body, path))]
    if not all(map(_is_json_mime_type, mime_types)):  # such as Gemini's bare choice from an enum
        return None
    found = [_schema_of(field_at(body, path)) for path in JSON_FIELDS]
    schemas = [schema for schema in found if schema is not None]
    if not schemas and not mime_types:
        return None
    return next(filter(None, schemas), {})


def may_name_format(body: Mapping[str, Any]) -> bool:
    """Most requests have none of these fields, which one look at their keys shows."""
    return not _first_names().isdisjoint(body)


@cache
def _first_names() -> frozenset[str]:
    names = [path[0] for path in (*JSON_FIELDS, *MIME_TYPE_FIELDS, *GRAMMAR_FIELDS)]
    return frozenset([*names, *map(_camel_case, names)])


def _schema_of(form: Any) -> dict[str, Any] | None:
    if isinstance(form, list):  # Google has one format for each medium
        return next((found for found in map(_schema_of, form) if found is not None), None)
    if form == "json":
        return {}
    form = _parsed(form)
    if not form:
        return None
    if _is_schema(form):
        return dict(form)
    if isinstance(form.get("text"), Mapping):
        form = form["text"]
    mime_type = field_at(form, ("mime_type",))
    if mime_type and not _is_json_mime_type(mime_type):
        return None
    for path in _SCHEMA_PLACES:
        if schema := _parsed(field_at(form, path)):
            return schema
    if form.get("type") == "json_object":
        return _parsed(form.get("json_schema")) or {}  # Cohere's
    if mime_type or form.get("type") == "json_schema" or form.get("json_object"):
        return {}
    return None


def _is_schema(form: Mapping[str, Any]) -> bool:
    kind = form.get("type")
    if kind is None:
        return any(key in _SCHEMA_KEYWORDS or str(key).startswith("$") for key in form)
    return isinstance(kind, list) or str(kind).lower() in _SCHEMA_TYPES


def _parsed(value: Any) -> dict[str, Any] | None:
    """Bedrock and vLLM take a schema as a string."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return dict(value) if isinstance(value, Mapping) else None


def _is_json_mime_type(mime_type: object) -> bool:
    return str(mime_type).lower() in ("application/json", "application_json")


def field_at(value: Any, path: tuple[str, ...]) -> Any:
    """The field at a path, each name of which may also be in camel case."""
    for name in path:
        if value is None or not isinstance(value, _MAPPINGS):
            return None
        value = value.get(name) or value.get(_camel_case(name))
    return value


@cache  # the names are our own
def _camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(map(str.capitalize, others))
