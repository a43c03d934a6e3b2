"""Checks a request body against the vendor's own SDK. Unknown fields are errors."""

import json
import typing
from collections import abc
from functools import cache
from inspect import signature
from types import UnionType

import typing_extensions
from pydantic import TypeAdapter


def conforms(value, kind):
    """For `TypedDict`s, whose `Iterable` fields pydantic would check only lazily."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(kind, typing_extensions.TypeAliasType):
        return conforms(value, kind.__value__)
    if origin in (typing.Union, UnionType):
        return any(conforms(value, option) for option in arguments)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return conforms(value, arguments[0])
    if origin is typing.Literal:
        return value in arguments
    if typing_extensions.is_typeddict(kind):
        hints, required = _hints(kind)
        known = isinstance(value, dict) and required <= value.keys() <= hints.keys()
        return known and all(conforms(item, hints[key]) for key, item in value.items())
    if origin in (dict, abc.Mapping):
        return isinstance(value, dict) and all(conforms(v, arguments[1]) for v in value.values())
    if origin in (list, abc.Iterable, abc.Sequence):
        return isinstance(value, list) and all(conforms(item, arguments[0]) for item in value)
    if isinstance(kind, type) and issubclass(kind, str):  # Google's open enumerations
        return isinstance(value, str)
    if kind is typing.Any:
        return True
    return isinstance(value, (int | float) if kind is float else origin or kind)


@cache
def _hints(kind):
    hints = typing.get_type_hints(kind, include_extras=True)
    marks = {key: typing.get_origin(hint) for key, hint in hints.items()}
    required = kind.__required_keys__ | {k for k, mark in marks.items() if mark is typing.Required}
    return hints, {key for key in required if marks[key] is not typing.NotRequired}


def without(value, *keys):
    if isinstance(value, dict):
        return {k: without(v, *keys) for k, v in value.items() if k not in keys}
    return [without(item, *keys) for item in value] if isinstance(value, list) else value


def openai_chat(body):
    from openai.types.chat import CompletionCreateParams

    # Other servers' fields for reasoning, which go back only to the server that sent them.
    body = without(body, "reasoning", "reasoning_content", "reasoning_details")
    assert conforms(body, CompletionCreateParams), body


def openai_responses(body):
    from openai.types.responses import ResponseCreateParams

    assert conforms(body, ResponseCreateParams), body


def anthropic(body):
    from anthropic.types.beta.message_create_params import MessageCreateParams

    assert conforms(body, MessageCreateParams), body


def gemini(body):
    from google.genai import types

    kinds = {
        "contents": list[types.Content],
        "systemInstruction": types.Content,
        "tools": list[types.Tool],
        "generationConfig": types.GenerationConfig,
    }
    for key, value in body.items():
        TypeAdapter(kinds[key]).validate_json(
            json.dumps(value).replace("signature_REDACTED_", "AAA")
        )


def gemini_interactions(body):
    from google.genai.interactions import CreateModelInteractionParam

    assert conforms(body, CreateModelInteractionParam), body


def ollama(body):
    from ollama._types import ChatRequest

    # The SDK's model of a schema has only a few of its keywords.
    ChatRequest.model_validate(without(body, "parameters"), extra="forbid")


def cohere(body):
    import cohere

    assert body.keys() - {"stream"} <= signature(cohere.ClientV2.chat).parameters.keys()
    TypeAdapter(list[cohere.ChatMessageV2]).validate_python(body["messages"], extra="forbid")
    TypeAdapter(list[cohere.ToolV2]).validate_python(body.get("tools", []), extra="forbid")


def bedrock(body):
    from botocore.validate import validate_parameters

    validate_parameters({**body, "modelId": "m"}, _converse_shape())


@cache
def _converse_shape():
    import botocore.session

    service = botocore.session.Session().get_service_model("bedrock-runtime")
    return service.operation_model("Converse").input_shape


def assert_valid(wire, body):
    globals()[wire.replace("-", "_")](body)
