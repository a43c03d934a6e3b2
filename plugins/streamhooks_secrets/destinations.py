"""Says which calls may be given a secret."""

from __future__ import annotations

import json

from streamhooks import ToolCall
from streamhooks_secrets import scripts
from streamhooks_secrets.placeholders import NAME

_OWN_NAMESPACES = ("", "functions")

NOTES = ("description", "explanation", "instruction", "instructions", "justification")
"""The arguments in which a model remarks on its edit. They reach no file."""


def script_of(call: ToolCall) -> str | None:
    """The JavaScript of a call of Codex's `exec`."""
    script = call.arguments.get("input")
    is_a_script = call.name == "exec" and len(call.arguments) == 1 and isinstance(script, str)
    return script if is_a_script else None


def full_name(call: ToolCall) -> str:
    """Responses gives an MCP server's name beside its tool's, where other APIs join the two."""
    for data in (call.provider_data or {}).values():
        match data:
            case {"item": {"namespace": str(namespace)}} if namespace not in _OWN_NAMESPACES:
                return f"{namespace.rstrip('_')}__{call.name}"
    return call.name


def only_edits_files(call: ToolCall) -> bool:
    """Whether the call's placeholders can reach the text of local files, and nothing else."""
    # A new call is read without the shapes that plugins add. A tool that has one so that rules can
    # judge it may well write to another machine, as one that commits a file to a forge does.
    call = ToolCall(id=call.id, name=full_name(call), arguments=call.arguments)
    if script := script_of(call):
        is_an_edit = scripts.only_patches(script)
    else:
        is_an_edit = call.only_edits and all(
            key in NOTES or _is_part_of_the_edit(call, key)
            for key, value in call.arguments.items()
            if NAME.search(json.dumps(value))
        )
    return is_an_edit and not any(NAME.search(edit.path) for edit in call.edits)


def _is_part_of_the_edit(call: ToolCall, key: str) -> bool:
    others = {name: value for name, value in call.arguments.items() if name != key}
    return ToolCall(id=call.id, name=call.name, arguments=others).edits != call.edits
