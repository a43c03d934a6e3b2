"""The places in a conversation where a text can be tried, and the run that puts it there."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from streamhooks.calls.known_tools import BUILT_IN
from streamhooks.errors import ProviderError, require_known
from streamhooks.hooks.plugin_set import PluginSet
from streamhooks.loop.options import RunOptions
from streamhooks.testing import ScriptedModel, reasoning, tool_input
from streamhooks.testing.incoming import history_with
from streamhooks.types.request import Request

USUAL_PLACES = ("text", "input", "tool_result")

_REPLY_HOOKS = ("stream_delta", "stream_passage_end")
_HOOKS = {
    "text": _REPLY_HOOKS,
    "reasoning": _REPLY_HOOKS,
    "tool:NAME": (*_REPLY_HOOKS, "tool_call"),
    "input": ("stream_request",),
    "tool_result": ("stream_request", "tool_result"),
}


class RequestSent(ProviderError):
    """Ends a run whose text was in the request, so that no made-up reply is judged."""


@dataclass(frozen=True, slots=True)
class Place:
    """Named as in a rule's scope. `tool` is the name of the tool in `tool:NAME`."""

    name: str
    tool: str = ""

    @classmethod
    def named(cls, name: str) -> Place:
        if name.startswith("tool:") and (tool := name.removeprefix("tool:")):
            return cls(name, tool)
        name = "reasoning" if name == "thinking" else name
        require_known("place for --on", name, _HOOKS)
        return cls(name)

    def is_seen_by(self, plugins: PluginSet) -> bool:
        hooks = _HOOKS["tool:NAME" if self.tool else self.name]
        return self.name in plugins.screeners or any(plugins.impls[hook] for hook in hooks)

    @property
    def is_in_reply(self) -> bool:
        return self.name not in ("input", "tool_result")

    def stage(self, text: str, system: str | None) -> tuple[Request, RunOptions]:
        """A run that has `text` here, and no other text that a policy could fire on."""
        if self.name == "tool_result":
            messages = history_with(text, "tool_result")
        else:
            messages = history_with(text if self.name == "input" else "", "input")
        # As behind the proxy, where the plugins get the results in the history, and no tool runs.
        options = RunOptions(provider=self._model(text), max_retries=0, relayed=True)
        return Request(messages=messages, system=system), options

    def _model(self, text: str) -> ScriptedModel:
        if not self.is_in_reply:
            return ScriptedModel(RequestSent("no reply is needed"))
        if self.tool:
            return ScriptedModel(tool_input(self.tool, self._arguments(text)))
        return ScriptedModel(text if self.name == "text" else reasoning(text))

    def _arguments(self, text: str) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            if isinstance(arguments := json.loads(text), dict):
                return arguments
        return {"command" if "bash" in BUILT_IN.of(self.tool).kinds else "content": text}
