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
    """Leaves out titles, which only repeat names and cost tokens in every request."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Handler:
    """A tool's function, with validation of its arguments and of its return value."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._signature = Signature(function)
        self._returns: TypeAdapter[Any] = TypeAdapter(self._signature.returns)

    def schema(self) -> dict[str, Any]:
        """Return the JSON schema of the function's parameters."""
        model: type[BaseModel] = self._signature.model
        schema = model.model_json_schema(schema_generator=_NoTitles)
        del schema["title"]
        return schema

    def bind(self, arguments: Mapping[str, Any]) -> Callable[[], Any]:
        """Validate the arguments, and return the call ready to run. Raises `ToolFailure`.

        Validation is strict. Otherwise "yes" would pass a policy that looks for `true`, and then
        be converted to it.
        """
        try:
            checked = self._signature.model.model_validate_json(json.dumps(arguments), strict=True)
        except ValidationError as error:
            raise ToolFailure(f"invalid arguments: {describe_invalid(error)}") from None
        positional, keywords = self._signature.bind(checked)
        return partial(self._function, *positional, **keywords)

    def output(self, value: object) -> Any:
        """Validate a return value, and convert it to JSON data. Raises `ToolFailure`."""
        try:
            checked = self._returns.validate_python(value)
            return json.loads(self._returns.dump_json(checked))
        except ValidationError as error:
            cause = describe_invalid(error)
        except ValueError:
            cause = f"{type(value).__name__} cannot be written as JSON"
        raise ToolFailure(f"the tool returned an invalid value: {cause}")


class Tool(Frozen):
    """A tool that the model may call.

    A typed function or an OpenAI-style dict is accepted wherever a tool is. Create a `Tool` to
    override what a function says about itself: `Tool(name="search", handler=search_docs)`.

    Attributes:
        name: What the model calls it. The default is the handler's name.
        description: What the model is told about it. The default is the handler's docstring.
        parameters: The JSON schema that the model is shown. The default is made from the
            handler's annotations, and only those annotations are enforced.
        handler: The function to run, sync or async. Without one, the tool is only a definition,
            and its calls are left to the caller.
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
                return _with_defaults_from_handler(data)
            case _ if callable(data):
                return _with_defaults_from_handler({"handler": data})
        return data


def _with_defaults_from_handler(fields: Mapping[str, Any]) -> dict[str, Any]:
    function = fields["handler"]
    return {
        "name": _name_of(function),
        "description": inspect.getdoc(_unwrap_partial(function)) or "",
        "parameters": _checked_schema(function),
        **fields,
    }


def _checked_schema(function: Callable[..., Any]) -> dict[str, Any]:
    """Return the schema of a function's parameters, or raise `ConfigError` if it is no tool."""
    try:
        schema = Handler(function).schema()
    except (PydanticUserError, NameError, TypeError, ValueError) as error:
        first_line = str(error).partition("\n")[0]
        cause = first_line.partition(". ")[0]  # the rest is advice for users of pydantic
        raise ConfigError(f"tool {_name_of(function)!r} has no JSON schema: {cause}") from None
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise ConfigError(f"tool {_name_of(function)!r} is a generator; return a value")
    return schema


def _unwrap_partial(function: Callable[..., Any]) -> Callable[..., Any]:
    return function.func if isinstance(function, partial) else function


def _name_of(function: Callable[..., Any]) -> str:
    return getattr(_unwrap_partial(function), "__name__", type(function).__name__)


def one_of_each_name(tools: Iterable[Tool]) -> tuple[Tool, ...]:
    """Drop duplicates. A tool with a handler replaces a definition of the same name.

    Raises `ConfigError` for an invalid name, and for any other two tools that share a name.
    """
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
    """One reply of the model with the results of its tool calls, as `stop_when` receives it.

    Attributes:
        number: Which step of the run this is, counting from 1.
        message: The model's reply.
        tool_calls: The calls in that reply.
        tool_results: Their results, in the order in which the calls began.
        finish_reason: Why the model ended the reply.
        usage: The tokens that this step used, in all of its attempts.
    """

    number: int
    message: Message
    tool_calls: tuple[ToolCall, ...]
    tool_results: tuple[ToolResult, ...]
    finish_reason: str | None
    usage: Usage


StopCondition: TypeAlias = Callable[[Step], bool | Awaitable[bool]]


def step_count_is(count: int) -> StopCondition:
    """Return a `stop_when` condition that ends the run after `count` steps."""
    return lambda step: step.number >= count
