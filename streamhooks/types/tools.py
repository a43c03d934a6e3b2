"""Tools, and what a caller says about running them."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from pydantic import (
    BaseModel,
    Field,
    PydanticUserError,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic.json_schema import GenerateJsonSchema

from streamhooks._util.signatures import Signature
from streamhooks.errors import ConfigError, describe_invalid
from streamhooks.types.messages import Frozen, Message, ToolCall, ToolResult
from streamhooks.types.result import Usage


class ToolFailure(Exception):
    """Raise it in a tool to give the model its message as an error result. The run goes on."""


class _NoTitles(GenerateJsonSchema):
    """A title only repeats a name, and costs tokens in every request."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Handler:
    """A function with the checks on what goes in and what comes out."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._signature = Signature(function)
        self._returns: TypeAdapter[Any] = TypeAdapter(self._signature.returns)

    def schema(self) -> dict[str, Any]:
        model: type[BaseModel] = self._signature.model
        schema = model.model_json_schema(schema_generator=_NoTitles)
        del schema["title"]
        return schema

    def bind(self, arguments: Mapping[str, Any]) -> Callable[[], Any]:
        """Strictly, or "yes" would pass a policy that looks for `true`, and then become it."""
        try:
            checked = self._signature.model.model_validate_json(json.dumps(arguments), strict=True)
        except ValidationError as error:
            raise ToolFailure(f"invalid arguments: {describe_invalid(error)}") from None
        positional, keywords = self._signature.bind(checked)
        return partial(self._function, *positional, **keywords)

    def output(self, value: object) -> Any:
        """The return value as JSON data."""
        try:
            checked = self._returns.validate_python(value)
            return json.loads(self._returns.dump_json(checked))
        except ValidationError as error:
            cause = describe_invalid(error)
        except ValueError:
            cause = f"{type(value).__name__} cannot be written as JSON"
        raise ToolFailure(f"the tool returned an invalid value: {cause}")


class Tool(Frozen):
    """A tool that the model may call. Without a `handler`, its calls are the caller's to run.

    `parameters` is a JSON schema. It and the name and description default to the handler's own.
    """

    name: str = Field(min_length=1)
    description: str = ""
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    handler: Callable[..., Any] | None = Field(default=None, exclude=True, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _read_shorthands(cls, data: Any) -> Any:
        match data:
            case {"type": "function", "function": {**definition}}:  # OpenAI's style
                return {key: value for key, value in definition.items() if key != "strict"}
            case {"handler": function} if callable(function):
                return _described(data)
            case _ if callable(data):
                return _described({"handler": data})
        return data


def _described(fields: Mapping[str, Any]) -> dict[str, Any]:
    function = fields["handler"]
    return {
        "name": _name_of(function),
        "description": inspect.getdoc(_unbound(function)) or "",
        "parameters": _checked_schema(function),
        **fields,
    }


def _checked_schema(function: Callable[..., Any]) -> dict[str, Any]:
    try:
        schema = Handler(function).schema()
    except (PydanticUserError, NameError, TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise ConfigError(f"tool {_name_of(function)!r} has no JSON schema: {cause}") from None
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise ConfigError(f"tool {_name_of(function)!r} is a generator; return a value")
    return schema


def _unbound(function: Callable[..., Any]) -> Callable[..., Any]:
    return function.func if isinstance(function, partial) else function


def _name_of(function: Callable[..., Any]) -> str:
    return getattr(_unbound(function), "__name__", type(function).__name__)


def one_of_each_name(tools: Iterable[Tool]) -> tuple[Tool, ...]:
    """A tool with a handler replaces a definition of the same name."""
    by_name: dict[str, Tool] = {}
    for tool in tools:
        if not re.fullmatch(r"[\w.:-]+", tool.name):
            raise ConfigError(
                f"{tool.name!r} cannot be a tool's name; give one with Tool(name=...)"
            )
        other = by_name.setdefault(tool.name, tool)
        if tool.handler and not other.handler:
            by_name[tool.name] = tool
        elif bool(tool.handler) == bool(other.handler) and tool != other:
            raise ConfigError(f"two tools are named {tool.name!r}")
    return tuple(by_name.values())


@dataclass(frozen=True, slots=True)
class Step:
    """A reply and the results of its calls, for `stop_when`. `number` counts from 1."""

    number: int
    message: Message
    tool_calls: tuple[ToolCall, ...]
    tool_results: tuple[ToolResult, ...]
    finish_reason: str | None
    usage: Usage


StopCondition: TypeAlias = Callable[[Step], bool | Awaitable[bool]]


def step_count_is(count: int) -> StopCondition:
    """A `stop_when` that ends the run after `count` steps."""
    return lambda step: step.number >= count
