"""Tells whether a request asks for structured output, in the terms of any vendor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

# Paths to the fields that give a reply a fixed form, in snake case.
_FORMAT_FIELDS = (
    ("response_format",),  # Chat Completions, Cohere, Google's Interactions
    ("response_mime_type",),
    ("text", "format"),  # Responses
    ("output_format",),  # Anthropic
    ("output_config", "format"),
    ("output_config", "text_format"),  # Bedrock
    ("additional_model_request_fields", "output_config", "format"),
    ("generation_config", "response_mime_type"),  # Gemini
    ("generation_config", "response_schema"),
    ("generation_config", "response_json_schema"),
    ("generation_config", "response_format"),
    ("format",),  # Ollama
    ("json_schema",),  # llama.cpp
    ("grammar",),
    ("structured_outputs",),  # vLLM
    ("guided_json",),
    ("guided_choice",),
    ("guided_regex",),
    ("guided_grammar",),
)


def asks_for_json(body: Mapping[str, Any]) -> bool:
    """Whether the reply must be one JSON value, or fit some other grammar, from its very start."""
    return any(_is_structured(_at(body, path)) for path in _FORMAT_FIELDS)


def _at(value: Any, path: tuple[str, ...]) -> Any:
    for name in path:
        if not isinstance(value, Mapping):
            return None
        value = value.get(name) or value.get(_camel_case(name))
    return value


def _is_structured(form: object) -> bool:
    if isinstance(form, Mapping) and form.get("type") == "text":
        form = form.get("schema") or form.get("mime_type")
    return bool(form) and form != "text/plain"


def _camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(map(str.capitalize, others))
