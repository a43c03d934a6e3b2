"""The errors that streamhooks raises. No message holds blocked text or an API key."""

from __future__ import annotations

import traceback
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import ValidationError


class StreamhooksError(Exception):
    """The base of all our errors. One that ended a run has the partial `result`."""

    #: A `Result`, or `None`. It cannot be annotated so, since a result holds one of these errors.
    result: Any = None


class ConfigError(StreamhooksError):
    """A setting, plugin, pattern or rule is wrong."""


class LimitError(StreamhooksError):
    """The input is past one of the stated limits."""


class IncompleteStreamError(StreamhooksError):
    """The stream stopped before the reply was complete."""


class ProviderError(StreamhooksError):
    """The provider failed or could not be reached. `message` is its own account."""

    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.status = status

    def __str__(self) -> str:
        return self.message if self.status is None else f"HTTP {self.status}: {self.message}"


class PluginError(StreamhooksError):
    """A hook raised, timed out or gave an answer that cannot be carried out."""

    def __init__(self, message: str, *, plugin: str = "", hook: str = "") -> None:
        super().__init__(message)
        self.plugin = plugin
        self.hook = hook


class ToolError(StreamhooksError):
    """A tool or `stop_when` raised something other than `ToolFailure`. It is the `__cause__`."""

    def __init__(self, message: str, *, tool: str = "") -> None:
        super().__init__(message)
        self.tool = tool


class StreamAbortedError(StreamhooksError):
    """A plugin aborted the reply. `exhausted`: a retry was asked for and none was left."""

    def __init__(
        self, message: str, *, plugin: str = "", reason: str = "", exhausted: bool = False
    ) -> None:
        super().__init__(message)
        self.plugin = plugin
        self.reason = reason
        self.exhausted = exhausted


def describe_invalid(error: ValidationError) -> str:
    """Pydantic's complaints on one line, without the values, which may be secret."""
    complaints = []
    for problem in error.errors()[:5]:
        # A step with brackets names a branch of a union, in pydantic's own notation.
        place = ".".join(str(step) for step in problem["loc"] if "[" not in str(step))
        complaints.append(": ".join(filter(None, [place, problem["msg"]])))
    return "; ".join(dict.fromkeys(complaints))


def describe_raised(error: BaseException) -> str:
    """Someone else's exception by type and place, since its message may quote blocked text."""
    name = type(error).__name__
    if isinstance(error, ConfigError | LimitError):
        return f"{name}: {error}"
    if isinstance(error, ProviderError):
        status = f" (HTTP {error.status})" if error.status else ""
        return f"{name} from a model that it called{status}"
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{name} at {frame.filename}:{frame.lineno}"


def missing_extra(extra: str, who_needs: str) -> ConfigError:
    return ConfigError(
        f"{who_needs} the {extra!r} extra: in a clone of streamhooks, run pip install '.[{extra}]'"
    )


def require_known(what: str, name: object, known: Collection[str]) -> None:
    if name not in known:
        raise ConfigError(f"unknown {what} {name!r}; {suggest(str(name), known)}")


def suggest(name: str, known: Iterable[str]) -> str:
    """The tail of a message about an unknown name."""
    names = sorted(known)
    if close := get_close_matches(name, names, n=1):
        return f"did you mean {close[0]!r}?"
    return f"there are: {', '.join(names)}" if names else "there are none"
