"""The keywords that the clients take, and their translation into a request and run options."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any, Literal, TypeAlias, TypedDict

from pydantic import ValidationError

from streamhooks._util.lists import as_list
from streamhooks.errors import ConfigError, describe_invalid, require_known
from streamhooks.loop.options import Rewind, RunOptions, ThinkTagsOption
from streamhooks.providers.protocol import Provider
from streamhooks.types.messages import Message
from streamhooks.types.request import Request
from streamhooks.types.tools import StopCondition, Tool

Prompt: TypeAlias = str | Iterable[Message | Mapping[str, Any]]


class ClientOptions(TypedDict, total=False):
    """The options of `Client` that `with_options` can change."""

    plugins: Iterable[object]
    rules: object
    shadow: Iterable[str]
    autoload: bool
    max_retries: int | None
    hook_timeout: float | None
    think_tags: ThinkTagsOption
    rewind: Rewind
    fallback: str | None


class OptionChanges(ClientOptions, total=False):
    """The keywords of `with_options`."""

    add_plugins: Iterable[object]
    add_rules: object


class GuardSettings(TypedDict, total=False):
    """The keywords of `Client.guard`, which every other run takes too."""

    append_only: bool
    session_id: str | None
    metadata: Mapping[str, Any] | None


class RunSettings(GuardSettings, total=False):
    """The keywords of `Client.stream` and its kin."""

    system: str | None
    tools: Iterable[Tool | Callable[..., Any] | Mapping[str, Any]]
    tool_execution: Literal["auto", "none"]
    tool_concurrency: int
    max_steps: int
    stop_when: StopCondition | None
    max_tokens: int | None
    temperature: float | None
    top_p: float | None
    top_k: int | None
    presence_penalty: float | None
    frequency_penalty: float | None
    seed: int | None
    stop: str | Iterable[str] | None
    extra: Mapping[str, Any] | None


def check_keywords(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        require_known("keyword", name, known)


def guard_options(provider: Provider, settings: GuardSettings) -> RunOptions:
    metadata = settings.get("metadata") or {}
    if not isinstance(metadata, Mapping):
        raise ConfigError("metadata must be a mapping")
    return RunOptions(
        provider=provider,
        append_only=settings.get("append_only", False),
        session_id=settings.get("session_id"),
        metadata=MappingProxyType(dict(metadata)),
    )


def run_options(provider: Provider, settings: RunSettings) -> RunOptions:
    check_keywords(settings, RunSettings.__annotations__)
    execution = settings.get("tool_execution", "auto")
    if execution not in ("auto", "none"):
        raise ConfigError(f'tool_execution is "auto" or "none", not {execution!r}')
    stop_when = settings.get("stop_when")
    if stop_when is not None and not callable(stop_when):
        raise ConfigError("stop_when must be a function of the step, such as step_count_is(3)")
    options = guard_options(provider, settings)
    return replace(
        options,
        runs_tools=execution == "auto",
        tool_concurrency=_count(settings, "tool_concurrency", options.tool_concurrency),
        max_steps=_count(settings, "max_steps", options.max_steps),
        stop_when=stop_when,
    )


def _count(settings: Mapping[str, Any], name: str, default: int) -> int:
    count = settings.get(name, default)
    if type(count) is not int or count < 1:
        raise ConfigError(f"{name} must be a whole number from 1, not {count!r}")
    return count


def build_request(prompt: Prompt, settings: Mapping[str, Any]) -> Request:
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else as_list(prompt)
    if not prompt or not messages:
        raise ConfigError("the prompt is empty")
    given = {
        name: value
        for name, value in settings.items()
        if name in Request.model_fields and value is not None
    }
    try:
        return Request.model_validate({**given, "messages": messages})
    except ValidationError as error:
        raise ConfigError(f"the request is not valid: {describe_invalid(error)}") from None
