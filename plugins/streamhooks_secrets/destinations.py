"""Says which calls may be given a secret."""

from __future__ import annotations

from streamhooks import ToolCall
from streamhooks_secrets import scripts
from streamhooks_secrets.placeholders import NAME

# `call.edits` also reads tools that merely look like these. Such a tool may well write to another
# machine, as one that commits a file to a forge does.
_LOCAL_EDITORS = frozenset(
    {"write", "write_file", "write_to_file", "create_file"}
    | {"edit", "edit_file", "multiedit", "multi_edit", "notebookedit", "edit_notebook"}
    | {"replace", "search_replace", "str_replace", "strreplace", "replace_in_file"}
    | {"replace_string_in_file", "multi_replace_string_in_file", "insert_edit_into_file"}
    | {"str_replace_editor", "str_replace_based_edit_tool", "text_editor"}
    | {"apply_patch", "applypatch", "patch", "apply_diff"}
)

NOTES = ("description", "explanation", "instruction", "instructions", "justification")
"""The arguments in which a model remarks on its edit. They reach no file."""


def script_of(call: ToolCall) -> str | None:
    """The JavaScript of a call of Codex's `exec`."""
    script = call.arguments.get("input")
    is_a_script = call.name == "exec" and len(call.arguments) == 1 and isinstance(script, str)
    return script if is_a_script else None


def only_edits_files(call: ToolCall) -> bool:
    """Whether the call changes the text of local files, and does nothing else."""
    if script := script_of(call):
        is_an_edit = scripts.only_patches(script)
    else:
        is_an_edit = call.name.lower() in _LOCAL_EDITORS and bool(call.edits)
    return is_an_edit and not any(NAME.search(edit.path) for edit in call.edits)
