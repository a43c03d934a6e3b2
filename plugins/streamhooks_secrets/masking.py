"""The hooks that keep a request's secrets from the model, and give them back to file edits."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from streamhooks import Deny, Message, Request, RunInfo, ToolCall, hookimpl
from streamhooks.policy import Pacer
from streamhooks_pii.spans import Find, Span, Work
from streamhooks_pii.vault import Vault, new_cache
from streamhooks_secrets import scripts
from streamhooks_secrets.destinations import NOTES, full_name, only_edits_files, script_of
from streamhooks_secrets.lines import lines_of
from streamhooks_secrets.placeholders import NAME, Digests, was_issued

# Development databases have such passwords. To mask them in all text would hide ordinary words.
_ORDINARY_WORDS = (
    *("postgres", "postgresql", "mariadb", "mongodb", "rabbitmq", "elastic", "docker"),
    *("example", "default", "development", "testing", "localhost"),
)

_NOT_AN_EDIT = (
    "it has a [SECRET_...] placeholder, which becomes the real secret only in the text that a tool "
    "for editing files writes or replaces. Change the file with such a tool, in a call that does "
    "nothing else. In a command, read the secret from its file or its environment variable."
)
_NOT_RESTORABLE = (
    "it has a [SECRET_...] placeholder that cannot be turned back into its secret. Read the file "
    "again and copy the placeholder exactly, with its brackets, or leave that line alone."
)


class Masking:
    """`known` has secrets by their kind, and `trusted_tools` has globs for the names of tools."""

    def __init__(self, find: Find, known: Mapping[str, str], trusted_tools: Sequence[str]) -> None:
        self._find = find
        self._cache = new_cache()
        self._known = known
        self._trusted_tools = [glob.lower() for glob in trusted_tools]
        self._naming = Digests()

    @hookimpl(trylast=True)  # after the plugins that add to the request
    @Pacer.hook
    def stream_request(self, request: Request, run_state: dict[str, Any]) -> Work[Request]:
        if "vault" not in run_state:
            run_state["vault"] = self._new_vault()
        vault: Vault = run_state["vault"]
        return (yield from vault.mask(request, partial(_with_scripts_unescaped, vault)))

    @hookimpl(tryfirst=True)  # so that other plugins judge the real values
    def tool_call(
        self, call: ToolCall, run: RunInfo, run_state: dict[str, Any]
    ) -> ToolCall | Deny | None:
        vault: Vault = run_state["vault"]
        names = _names_in(call.arguments)
        if not all(f"[{name}]" in vault.values for name in names):
            names -= _look_alikes_in(run.request)
        if not names:
            return None
        tool = full_name(call).lower()
        is_trusted = any(fnmatchcase(tool, glob) for glob in self._trusted_tools)
        if not is_trusted and not only_edits_files(call):
            return Deny(_NOT_AN_EDIT)
        notes = () if is_trusted else NOTES
        rest = {key: value for key, value in call.arguments.items() if key not in notes}
        restored = _restored(_with_arguments(call, rest), vault).arguments
        if names & _names_in(restored):  # it would be written in the secret's place
            return Deny(_NOT_RESTORABLE)
        return _with_arguments(call, call.arguments | restored)

    def _new_vault(self) -> Vault:
        def into_lines(text: str, secret: Span) -> Iterator[Span]:
            kind, start, end = secret
            return ((kind, *line) for line in lines_of(text, start, end, vault))

        vault = Vault(self._find, self._cache, self._naming, _ORDINARY_WORDS, split=into_lines)
        # No detector knows these once they are quoted in JSON, or their lines are numbered.
        for kind, value in self._known.items():
            for start, end in lines_of(value, 0, len(value), vault):
                line = value[start:end]
                vault.add(kind, line)
                vault.add(kind, json.dumps(line, ensure_ascii=False)[1:-1])
        return vault


def _restored(call: ToolCall, vault: Vault) -> ToolCall:
    if script := script_of(call):
        return _with_arguments(call, {"input": scripts.restored(script, vault.values)})
    return _map_strings(call, vault.restore)


def _with_scripts_unescaped(vault: Vault, request: Request) -> Work[Request]:
    """Mask the secrets that were escaped to be put into a script, as the vault would miss them."""
    spellings = {
        spelling: placeholder
        for placeholder, value in vault.values.items()
        if (spelling := scripts.escaped(value)) != value and len(value) > 1
    }
    if not spellings:
        return request

    def masked(script: str) -> str:
        for spelling in sorted(spellings, key=len, reverse=True):
            script = script.replace(spelling, spellings[spelling])
        return script

    messages = list(request.messages)
    is_changed = False
    for number, message in enumerate(messages):
        parts = tuple(
            _map_strings(part, masked) if part.type == "tool_call" and script_of(part) else part
            for part in message.content
        )
        if parts != message.content:
            messages[number] = message.model_copy(update={"content": parts})
            is_changed = True
        yield
    return request.model_copy(update={"messages": tuple(messages)}) if is_changed else request


def _look_alikes_in(request: Request) -> set[str]:
    """The names in prompts and tool results that never stood for a secret, and are plain text."""
    texts = [request.system or ""]
    for message in request.messages:
        if message.role != "assistant":
            texts += [message.text, *(result.text for result in message.tool_results)]
    return {name for text in texts for name in NAME.findall(text) if not was_issued(name)}


def _names_in(arguments: dict[str, Any]) -> set[str]:
    return set(NAME.findall(json.dumps(arguments)))


def _with_arguments(call: ToolCall, arguments: dict[str, Any]) -> ToolCall:
    return call.model_copy(update={"arguments": arguments})


def _map_strings(call: ToolCall, rewrite: Callable[[str], str]) -> ToolCall:
    return Message(role="assistant", content=(call,)).map_text(rewrite).tool_calls[0]
