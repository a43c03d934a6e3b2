"""`call.edits`, for the tools of each agent and for patches as models write them."""

import json

import pytest

from streamhooks import Command, ConfigError, FileEdit, ToolCall, ToolShape, hookimpl
from streamhooks.calls.patches import PatchReader, read_patch
from streamhooks.testing import ScriptedModel, tool_input
from tests.support.runs import play


def call(name, **arguments):
    return ToolCall(id="1", name=name, arguments=arguments)


def envelope(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


WRITES = [
    call("Write", file_path="a.py", content="new\n"),
    call("write", content="new\n", filePath="a.py"),
    call("write_file", file_path="a.py", content="new\n"),
    call("write_to_file", path="a.py", content="new\n"),
    call("str_replace_editor", command="create", path="a.py", file_text="new\n"),
    call("apply_patch", input=envelope("*** Add File: a.py", "+new")),
    call("apply_patch", operation={"diff": "+new\n", "path": "a.py", "type": "create_file"}),
    call("apply_patch", patch="--- /dev/null\n+++ b/a.py\n@@ -0,0 +1 @@\n+new\n"),
]
CHANGES = [
    call("edit", path="a.py", edits=[{"search": "old\n", "replace": "new\n"}]),
    call("Edit", file_path="a.py", old_string="old\n", new_string="new\n"),
    call("edit", filePath="a.py", oldString="old\n", newString="new\n"),
    call("edit", edits=[{"oldText": "old\n", "newText": "new\n"}], path="a.py"),
    call("MultiEdit", edits=[{"path": "a.py", "old_string": "old\n", "new_string": "new\n"}]),
    call("replace", file_path="a.py", instruction="Do.", old_string="old\n", new_string="new\n"),
    call(
        "str_replace_editor", command="str_replace", path="a.py", old_str="old\n", new_str="new\n"
    ),
    call("apply_patch", patchText=envelope("*** Update File: a.py", "@@ f", " a", "-old", "+new")),
    call("apply_patch", operation={"type": "update_file", "path": "a.py", "diff": "-old\n+new\n"}),
    call("replace_in_file", path="a.py", diff="--- SEARCH\nold\n===\nnew\n+++ REPLACE"),
    call("apply_diff", diff="a.py\n```\n<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE\n```"),
]


@pytest.mark.parametrize("write", WRITES)
def test_a_whole_file(write):
    assert write.edits == (FileEdit("a.py", "new\n"),)
    assert (write.edits[0].kind, write.only_edits) == ("write", True)


@pytest.mark.parametrize("change", CHANGES)
def test_a_change(change):
    assert change.edits == (FileEdit("a.py", "new\n", "old\n"),)
    assert (change.edits[0].kind, change.only_edits) == ("edit", True)


def test_edits_that_name_no_old_text():
    notebook = call("NotebookEdit", notebook_path="a.ipynb", new_source="x", cell_id="1")
    assert notebook.edits == (FileEdit("a.ipynb", "x"),)
    assert call("edit_file", code_edit="x", target_file="a.py").edits == (FileEdit("a.py", "x"),)


@pytest.mark.parametrize(
    "unknown",
    [
        call("upload", path="a.py", content="new\n"),
        call("mcp__files__write_file", path="a.py", content="new\n"),
        call("custom", path="a.py", diff=" x\n+new\n"),
        call("custom", input="Index: a.py\n===\n--- a.py\n+++ a.py\n+new\n"),
        call("custom", input="Here:\n" + envelope("*** Add File: a.py", "+new")),
        call("custom", input=envelope("*** Add File: a.py", "+new")),
    ],
)
def test_an_unknown_tool_has_edits_but_may_do_more(unknown):
    assert (unknown.edits, unknown.only_edits) == ((FileEdit("a.py", "new\n"),), False)


@pytest.mark.parametrize(
    "other",
    [
        call("Read", file_path="a.py"),
        call("send", content="hello"),
        call("translate", input="- a\n+ b", path="a.py"),
        call("str_replace_editor", command="view", path="a.py"),
        call("Write", file_path=3, content=None),
    ],
)
def test_calls_that_edit_nothing(other):
    assert (other.edits, other.only_edits) == ((), False)


def test_what_a_script_does():
    patch = envelope("*** Add File: b", "+2")
    script = f"echo 1 > a; apply_patch <<'E'\n{patch}\nE"
    code = f"await tools.exec_command({json.dumps({'cmd': script})})"
    for shell in (
        call("Bash", command=script),
        call("shell", action={"commands": [script]}),
        call("local_shell", action={"command": ["sh", "-c", script]}),
        call("exec", input=code),
    ):
        assert shell.edits == (FileEdit("a", "1\n"), FileEdit("b", "2\n"))
        assert Command(("echo", "1")) in shell.commands
        assert not shell.only_edits
    assert call("str_replace_editor", command="view", path="a").commands == ()


PATCHES = {
    envelope(
        *("*** Update File: a", "*** Move to: b", "@@", "+++ i", "--- j", "*** End of File"),
        *("*** Delete File: c", "  *** Add File: d e", "+1", "2"),
    ): [("a", "", ""), ("b", "++ i\n", "-- j\n"), ("c", "", ""), ("d e", "1\n2\n", "")],
    "--- a/a\n+++ b/a\n@@ -1,99 +1 @@\n-1\n\n+2\n--- a/b\n+++ b/b\n@@\n+3": [
        ("a", "2\n", "1\n"),
        ("b", "3", ""),
    ],
    "+++ b/a\r\n+1\r\n": [("a", "1\r\n", "")],
    "--- a.sql\t2024-01-01\n+++ a.sql\t2024-01-02\n@@\n--- note\n+1\n": [
        ("a.sql", "1\n", "-- note\n")
    ],
    'diff --git "a/\\303\\251" "b/\\303\\251"\n--- "a/\\303\\251"\n+++ /dev/null\n@@\n-1\n': [
        ("\u00e9", "", "1\n")
    ],
    "Here it is:\n```diff\n--- a/a\n+++ b/a\n+1\n\\ No newline at end of file\n```": [
        ("a", "1\n", "")
    ],
}


@pytest.mark.parametrize("patch", PATCHES)
def test_sloppy_and_unusual_patches(patch):
    assert call("apply_patch", input=patch).edits == tuple(FileEdit(*e) for e in PATCHES[patch])


@pytest.mark.parametrize("is_certain", [True, False])
@pytest.mark.parametrize(
    "patch", [*PATCHES, CHANGES[-1].arguments["diff"], "a\n--- b\n" + envelope("+c")]
)
def test_a_patch_reads_the_same_in_pieces(patch, is_certain):
    def by_character(texts):
        return [
            (text.role, text.start + offset, character, text.file.paths)
            for text in texts
            for offset, character in enumerate(text.text)
        ]

    reader = PatchReader(is_certain=is_certain)
    pieces = [text for character in patch for text in reader.feed(character)] + reader.finish()
    assert by_character(pieces) == by_character(read_patch(patch, is_certain=is_certain))


class Notes:
    def __init__(self):
        self.seen = []

    @hookimpl
    def register_tool_shapes(self, register):
        register(ToolShape("save_note", path="title", content="body"))

    @hookimpl
    def tool_call(self, call):
        self.seen += call.edits


async def test_a_plugin_adds_a_shape_for_its_own_client():
    def save_note(title: str, body: str) -> str:
        return "saved"

    notes = Notes()
    model = ScriptedModel(tool_input("save_note", {"title": "a", "body": "b"}), "Done")
    seen = await play(model, notes, tools=[save_note])
    assert notes.seen == [FileEdit("a", "b")]
    (made,) = [each for message in seen.result.messages for each in message.tool_calls]
    plain = ToolCall(id=made.id, name=made.name, arguments=made.arguments)
    assert (made.edits, plain.edits, made) == ((FileEdit("a", "b"),), (), plain)


def test_a_shape_takes_only_names():
    with pytest.raises(ConfigError, match="path is a string or a list"):
        ToolShape("a", path=None)
