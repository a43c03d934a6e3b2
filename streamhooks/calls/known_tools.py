"""The tools of the coding agents, and the keys that tools commonly have."""

from __future__ import annotations

import re
from collections.abc import Iterable

from streamhooks.calls.shapes import Role, Signature, ToolShape

_NOTES = ("description", "explanation", "instruction", "instructions", "justification")

KNOWN_TOOLS = (
    # Claude Code, opencode and pi; Gemini CLI; Cline; Copilot.
    ToolShape(("write", "write_file", "write_to_file", "create_file"), content="content"),
    # Claude Code, opencode and pi; Gemini CLI; Cursor; Copilot.
    ToolShape(
        (
            *("edit", "multiedit", "multi_edit", "replace", "search_replace", "str_replace"),
            *("strreplace", "replace_string_in_file", "multi_replace_string_in_file"),
        ),
        new=("new_string", "new", "replace"),
        old=("old", "search", "old_content"),
        note=_NOTES,
    ),
    ToolShape(("notebookedit", "edit_notebook"), path="target_notebook", new="new_source"),
    ToolShape(("edit_file", "insert_edit_into_file"), new=("code_edit", "code"), note=_NOTES),
    # Anthropic's text editor, whose `command` is a word such as "create".
    ToolShape(
        ("str_replace_editor", "str_replace_based_edit_tool", "text_editor"),
        content="file_text",
        new=("new_str", "insert_text"),
    ),
    # Codex, opencode and the Responses API; Cline; Roo Code.
    ToolShape(
        ("apply_patch", "applypatch", "patch", "replace_in_file", "apply_diff"),
        patch=("input", "patch", "patchText", "diff"),
        note=_NOTES,
    ),
    # Claude Code, opencode and pi; Codex and the Responses API; Gemini CLI; Cursor; Cline; others.
    ToolShape(
        (
            *("bash", "shell", "shell_command", "exec_command", "local_shell", "container.exec"),
            *("run_shell_command", "run_terminal_cmd", "execute_command", "run_in_terminal"),
            *("execute_bash", "run_command"),
        ),
        command=("command", "commands", "cmd", "input"),
        note=_NOTES,
    ),
    ToolShape("write_stdin", command="chars"),  # Codex types into a shell that is running
    ToolShape("exec", javascript=("input", "code")),  # Codex
)

_USUAL_EDIT_KEYS: dict[str, Role] = {
    **ToolShape(
        (),
        path=("target_file", "file", "filename"),
        content=("content", "contents", "file_text", "file_content", "code_content"),
        new=("new_string", "new_str", "new_text", "new_source", "new_content", "code_edit"),
        old=("old_string", "old_str", "old_text"),
        patch=("patch", "patch_text", "diff", "unified_diff"),
    ).roles(),
    "input": "input",
    "type": "operation",
    "op": "operation",
}
_USUAL_COMMAND_KEYS = ToolShape((), command=("command", "commands", "cmd", "command_line")).roles()
_UNKNOWN = Signature(_USUAL_EDIT_KEYS | _USUAL_COMMAND_KEYS)

_NAMESPACE = re.compile(r".*(?:__|[.:/])")  # as in mcp__files__write_file and functions.shell


class Signatures:
    """Finds a tool's signature by its name. Of two shapes for one name, the later counts."""

    def __init__(self, shapes: Iterable[ToolShape] = ()) -> None:
        self._by_name = {
            name.lower(): signature
            for shape in (*KNOWN_TOOLS, *shapes)
            for signature in [_signature(shape)]
            for name in shape.names
        }

    def __deepcopy__(self, memo: object) -> Signatures:
        return self

    def __eq__(self, other: object) -> bool:
        """Calls carry their client's signatures, which must not make equal calls differ."""
        return isinstance(other, Signatures)

    def __hash__(self) -> int:
        return 0

    def of(self, tool: str) -> Signature:
        name = tool.lower()
        if name in self._by_name:
            return self._by_name[name]
        if namesake := self._by_name.get(_NAMESPACE.sub("", name, count=1)):
            return Signature(namesake.roles, namesake.kinds)
        return _UNKNOWN


def _signature(shape: ToolShape) -> Signature:
    kinds = shape.kinds()
    is_an_editor = kinds and "bash" not in kinds
    usual = _USUAL_EDIT_KEYS if is_an_editor else _UNKNOWN.roles
    return Signature({**usual, **shape.roles()}, kinds, is_declared=True)


BUILT_IN = Signatures()
