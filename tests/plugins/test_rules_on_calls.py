"""Rules judge what a call does, whichever agent's tool it is for."""

import json
import sys

import pytest

from streamhooks import ConfigError, Tool, ToolCall, ToolShape, hookimpl
from streamhooks.calls.grammars import load_grammar
from streamhooks.matching import Matcher
from streamhooks.policy import CallText, Policy
from streamhooks.testing import ScriptedModel, check, tool_input
from streamhooks_rules import Rules
from streamhooks_rules.trials import failed_examples
from tests.support.rules import rule
from tests.support.runs import play
from tests.support.shared import needs_ast_grep

NO_PRINT = "condition: '\\bprint\\('\nscope: tool:write(*.py), tool:edit(*.py)"


def envelope(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


def js(tool, argument):
    return "exec", {"input": f"await tools.{tool}({json.dumps(argument)});"}


def changes(path, old, new):
    """One change to one file, as each tool would make it."""
    patch = envelope(f"*** Update File: {path}", f"@@ {old}", f" {old}", f"-{old}", f"+{new}")
    diff = f"--- a/{path}\n+++ b/{path}\n@@ -1,9 +1,9 @@\n {old}\n-{old}\n+{new}\n"
    blocks = f"------- SEARCH\n{old}\n=======\n{new}\n+++++++ REPLACE"
    operation = {"diff": f"@@\n-{old}\n+{new}\n", "path": path, "type": "update_file"}
    return [
        ("Edit", {"new_string": new, "old_string": old, "file_path": path}),
        ("edit", {"edits": [{"oldText": old, "newText": new, "path": path}]}),
        ("replace", {"file_path": path, "old_string": old, "new_string": new}),
        ("str_replace_editor", {"path": path, "old_str": old, "new_str": new}),
        ("apply_patch", {"input": patch}),
        ("apply_patch", {"patchText": diff}),
        ("apply_patch", {"operation": operation}),
        ("replace_in_file", {"diff": blocks, "path": path}),
        ("unheard_of", {"input": patch}),
        ("Bash", {"command": f"git apply <<'E'\n{diff}E"}),
        ("shell", {"command": ["apply_patch", patch]}),
        js("apply_patch", patch),
        js("exec_command", {"cmd": f"apply_patch <<'E'\n{patch}\nE"}),
    ]


def writes(path, text):
    return [
        ("Write", {"content": text, "file_path": path}),
        ("write_file", {"file_path": path, "content": text}),
        ("edit_file", {"code_edit": text, "target_file": path}),
        ("save", {"content": text, "path": path}),
        ("apply_patch", {"input": envelope(f"*** Add File: {path}", f"+{text}")}),
        ("Bash", {"command": f"cat > {path} <<'E'\n{text}\nE"}),
        ("run_shell_command", {"command": f"echo '{text}' >> {path}"}),
        ("local_shell", {"action": {"command": ["sh", "-c", f"echo '{text}' | tee {path}"]}}),
        js("exec_command", {"cmd": f"cat > {path} <<E\n{text}\nE"}),
    ]


async def findings(front, tool, arguments, *plugins):
    model = ScriptedModel(tool_input(tool, arguments))
    seen = await play(model, Rules(rule(front)), *plugins, client={"max_retries": 0})
    assert bool(seen.result.error) == any(f.action == "abort" for f in seen.result.findings)
    return len(seen.result.findings)


BAD = [*changes("a.py", "x", "print(1)"), *writes("a.py", "print(1)")]


@pytest.mark.parametrize(("tool", "arguments"), BAD)
def test_an_added_line_fires_and_does_not_leak_at_any_cut(tool, arguments):
    assert check(Rules(rule(NO_PRINT)), arguments, tool=tool, blocked="print(").error


@pytest.mark.parametrize(("tool", "arguments"), BAD)
async def test_it_fires_once_on_its_own_line_in_any_scope(tool, arguments):
    for scope in ("", "globs: '*.py'", "scope: write, edit"):
        front = f"condition: '(?m)^print\\(1\\)$'\naction: warn\n{scope}"
        assert await findings(front, tool, arguments) == 1


@pytest.mark.parametrize(("tool", "arguments"), changes("a.py", "print(1)", "x"))
async def test_removed_and_context_lines_never_fire(tool, arguments):
    assert await findings(NO_PRINT, tool, arguments) == 0
    assert await findings("words: print", tool, arguments) == 0
    assert await findings("condition: 'print.*1'", tool, arguments) == 0


@pytest.mark.parametrize(("tool", "arguments"), changes("a.py", "print(1)", "x")[4::5])
def test_a_removal_passes_at_any_cut(tool, arguments):
    assert not check(Rules(rule("words: print")), arguments, tool=tool).findings


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        *changes("a.md", "x", "print(1)"),
        *writes("a.md", "print(1)"),
        ("apply_patch", {"input": envelope("*** Add File: a.py", "*** Add File: b", "+print(")}),
        ("edit", {"edits": [{"path": "a.py", "newText": ""}, {"path": "b", "newText": "print("}]}),
        ("replace", {"file_path": "a.py", "instruction": "Drop print(x)", "new_string": ""}),
        ("Bash", {"command": "grep 'print(' a.py > b.py"}),
        ("Grep", {"pattern": "print(", "path": "a.py"}),
    ],
)
async def test_text_for_another_file_or_for_none_passes(tool, arguments):
    assert await findings(NO_PRINT, tool, arguments) == 0


async def test_a_command_beside_a_patch_is_still_judged():
    patch = envelope("*** Update File: a", "-drop table")
    script = f"apply_patch <<'E'\n{patch}\nE\nsql 'drop table'"
    assert await findings("condition: drop table", "bash", {"command": script}) == 1
    assert await findings("condition: drop table", *js("exec_command", {"cmd": script})) == 1


@pytest.mark.parametrize(("header", "kind"), [("Add", "write"), ("Update", "edit")])
async def test_a_patch_writes_or_edits(header, kind):
    arguments = {"input": envelope(f"*** {header} File: a", "+bad")}
    for scope in ("write", "edit", "bash"):
        found = await findings(f"words: bad\nscope: {scope}", "apply_patch", arguments)
        assert found == (scope == kind)


async def test_added_lines_are_joined_only_where_they_end_up_together():
    front = "condition: 'except:\\s+pass'\nglobs: '*.py'"
    for between, found in (("-x", 1), (" x", 0), ("@@", 0)):
        patch = envelope("*** Update File: a.py", "+except:", between, "+  pass")
        assert await findings(front, "apply_patch", {"input": patch}) == found


@pytest.mark.parametrize("tool", ["write", "apply_patch"])
async def test_a_large_call_is_aborted_at_its_first_bad_line(tool):
    lines = ["x = 1"] * 100 + ["print(x)"] + ["y = 2"] * 5000
    arguments = {"path": "a.py", "content": "\n".join(lines)}
    if tool == "apply_patch":
        arguments = {"input": envelope("*** Add File: a.py", *(f"+{line}" for line in lines))}
    text = json.dumps(arguments)
    offsets = []

    class Counter:
        @hookimpl
        def stream_delta(self, delta):
            offsets.append(delta.offset)

    model = ScriptedModel(tool_input(tool, *(text[n : n + 7] for n in range(0, len(text), 7))))
    seen = await play(model, Counter(), Rules(rule(f"{NO_PRINT}\naction: stop")))
    start = text.index("print")
    assert offsets[-1] < start + 7
    assert start - 10 < len(seen.shown("tool_input")) <= start


@pytest.mark.parametrize(
    ("condition", "arguments", "fires"),
    [
        ("def .*:.*pass", {"content": "def f():\n    g()\n    pass"}, False),
        ("def .*:.*pass", {"a": "def f", "b": "pass"}, False),
        (".*def .*:.*pass", {"a": "def f():", "b": "pass"}, False),
        ("def .*:.*pass", {"content": "def f(): pass"}, True),
        ('log\\(.*".*secret', {"content": 'log("a")\nsecret'}, False),
        ('a[^"]*b.*c', {"content": "a\nb\nc"}, False),
        ("\\binput\\b", {"input": "x"}, False),
        ('"force":true', {"force": True}, True),
        ('"content":".*bad', {"content": "a\nbad"}, True),
        ("force.{0,3}true", {"force": True}, True),
        ("disableSandbox", {"disableSandbox": True}, True),
        ("\\d{6}", {"amount": 123456}, True),
        ("a\\\\nb", {"content": "a\nb"}, True),
        ("(?m)^\\+bad", {"input": envelope("*** Add File: a", "+bad")}, True),
        ("Delete File:", {"input": envelope("*** Delete File: a")}, True),
    ],
)
async def test_lines_are_lines_and_syntax_is_syntax(condition, arguments, fires):
    assert await findings(f"condition: '{condition}'", "t", arguments) == fires


@pytest.mark.parametrize(
    "front",
    [
        'condition: ".*"\nscope: tool:write(db/*), tool:edit(db/*)',
        "condition: '[\\s\\S]*'\nglobs: db/",
        "condition: db/*",
    ],
)
async def test_any_write_there(front):
    deletion = ("apply_patch", {"input": envelope("*** Delete File: db/1")})
    for call in (*changes("db/1", "a", ""), *writes("/app/db/1", ""), deletion):
        if call[0] == "save":  # an unknown tool with a `content` need not write
            continue
        assert await findings(front, *call) == 1, call
    others = [("Read", {"file_path": "db/1"}), ("Bash", {"command": "cat db/1"})]
    for call in (*changes("a", "db/1", "db/1"), *others):
        assert await findings(front, *call) == 0, call


async def test_any_call_of_a_tool():
    assert await findings("condition: .*\nscope: tool:reset", "reset", {}) == 1
    assert await findings("condition: .*\nscope: tool:reset", "other", {"a": "b"}) == 0
    with pytest.raises(ConfigError, match="empty string"):
        rule("condition: .*")


@pytest.mark.parametrize(
    ("pattern", "text", "other"),
    [
        ("k[[:alnum:]]{2}", "kA1", "k:]"),
        ("k[^[:space:][:digit:]_]", "ka", "k1"),
        ("k[[:punct:]]", "k]", "ka"),
    ],
)
async def test_posix_classes(pattern, text, other):
    found = [await findings(f"condition: '{pattern}'", "t", {"a": each}) for each in (text, other)]
    assert found == [1, 0]


@pytest.mark.parametrize(
    "gate",
    [
        "globs: '*.py, !tests/**'",
        "globs: ['!tests/**', '!*.md']",
        "globs: [*.py, !tests/**]",
        "scope: tool:write(*.py, !tests/**)",
        "scope: tool:write(*.py), tool:write(!tests/)",
    ],
)
async def test_a_glob_can_exclude(gate, tmp_path, monkeypatch):
    (project := tmp_path / "tests/app").mkdir(parents=True)
    monkeypatch.chdir(project)
    fires_on = {"a.py": 1, "tests/../a.py": 1, f"{project}/a.py": 1, "a.md": 0, "tests/a.py": 0}
    for path, found in (fires_on | {f"{project}/tests/a.py": 0}).items():
        call = {"path": path, "content": "bad"}
        assert await findings(f"words: bad\n{gate}", "write", call) == found, path


def runs(command):
    return [
        ("Bash", {"command": command}),
        ("exec_command", {"cmd": command}),
        ("write_stdin", {"chars": f"{command}\n"}),
        ("shell", {"action": {"commands": ["ls", command]}}),
        ("local_shell", {"action": {"command": ["bash", "-lc", command], "type": "exec"}}),
        js("exec_command", {"cmd": command}),
    ]


@pytest.mark.parametrize(("tool", "arguments"), runs("cd a && git push origin --force"))
async def test_a_forbidden_command(tool, arguments):
    rules = Rules(rule("command: [rm -rf, git push --force]"))
    assert check(rules, arguments, tool=tool, blocked="git push origin --force").error
    assert await findings("condition: push.*--force\nscope: tool:bash", tool, arguments) == 1


async def test_a_command_that_is_only_mentioned_passes():
    for call in (*runs('echo "git push --force"'), *writes("a.md", "git push --force")):
        assert await findings("command: git push --force", *call) == 0, call


@pytest.mark.parametrize("gate", ["scope: text", "scope: tool:write", "globs: '*.py'"])
def test_a_command_that_could_never_fire_is_refused(gate):
    with pytest.raises(ConfigError, match="r:2: a command has no file"):
        rule(f"command: rm\n{gate}")


@needs_ast_grep
async def test_syntax_trees_see_every_edit():
    front = "astCondition: print($A)\nglobs: '*.py'"
    for call in BAD:
        assert await findings(front, *call) == 1, call
    for call in (*changes("a.py", "print(1)", "x"), *writes("a.py", "# print(1)")):
        assert await findings(front, *call) == 0, call


@pytest.fixture
def without_the_parser(monkeypatch):
    load_grammar.cache_clear()
    monkeypatch.setitem(sys.modules, "tree_sitter", None)


async def test_without_the_parser_rules_load_and_fail_closed(without_the_parser):
    for call in BAD:
        assert await findings(NO_PRINT, *call) == 1, call
    assert await findings(NO_PRINT, "bash", {"command": "grep 'print(' a.py"}) == 0
    with pytest.raises(ConfigError, match=r"r:2: .*'shell' extra"):
        rule("command: rm")


async def test_a_plugin_can_teach_rules_a_tool():
    class Shapes:
        @hookimpl
        def register_tool_shapes(self, register):
            register(ToolShape("store", path="name", content="body"))

    call = ("store", {"name": "a.py", "body": "print(1)"})
    assert (await findings(NO_PRINT, *call), await findings(NO_PRINT, *call, Shapes())) == (0, 1)


async def test_the_correction_names_the_call_and_the_file():
    patch = envelope("*** Add File: a.md", "+print(", "*** Add File: b.py", "+print(")
    model = ScriptedModel(tool_input("apply_patch", {"input": patch}), "Done")
    await play(model, Rules(rule(NO_PRINT)))
    told = "Fix.\n\nYour call of apply_patch on b.py broke this rule, and was not carried out."
    assert model.requests[1].messages[-1].text.endswith(told)


@pytest.mark.parametrize(
    "front",
    [
        "command: git push --force\nexamples:\n  match: git push a --force\n  clean: git push",
        'condition: ".*"\nglobs: db/\nexamples:\n  match: db/1.sql\n  clean: a.sql',
        "condition: db/*\nexamples:\n  match: db/1.sql\n  clean: a.sql",
        "condition: rm\nscope: bash\nexamples:\n  match: rm a\n  clean: ls",
        f"{NO_PRINT}\nexamples:\n  match: |\n    +++ b/a.py\n    +print(1)\n"
        "  clean: |\n    +++ b/a.py\n    -print(1)",
        f"""{NO_PRINT}\nexamples:\n  match: '{{"command": "echo \\"print(1)\\" > a.py"}}'\n"""
        """  clean: '{"command": "echo \\"print(1)\\" > a.md"}'""",
    ],
)
def test_examples(front):
    assert list(failed_examples(rule(front), Rules)) == []


@pytest.mark.parametrize(("tool", "arguments"), BAD[4::6])
def test_a_policy_can_take_the_same_view(tool, arguments):
    policy = Policy(Matcher([r"(?m)^print\("]), view=CallText())
    assert check(policy, arguments, tool=tool, blocked="print(").error


@pytest.mark.parametrize(
    ("front", "tool", "keys", "warns"),
    [
        (NO_PRINT, "weather", ["city"], True),
        (NO_PRINT, "Read", ["file_path"], True),
        (NO_PRINT, "apply_patch", ["patchText"], False),
        (NO_PRINT, "save", ["path", "content"], False),
        (NO_PRINT, "exec_command", ["cmd"], False),
        ("command: rm", "Write", ["file_path", "content"], True),
        ("words: a\nscope: tool:wrte", "write", ["path", "content"], True),
        ("words: a\nscope: tool:deploy", "exec", ["input"], False),
        ("words: a", "weather", ["city"], False),
    ],
)
async def test_a_scope_that_fits_no_tool_is_warned_of_once(front, tool, keys, warns, caplog):
    rules = Rules(rule(front))
    offered = Tool(name=tool, parameters={"properties": {key: {} for key in keys}})
    for tools in ([], [offered], [offered]):
        await play(["Hi"], rules, tools=tools)
    assert caplog.text.count("offers none") == warns


@pytest.mark.parametrize(("tool", "arguments"), runs("git push origin \\\n  --force"))
async def test_a_continued_line_of_a_script_is_one_line(tool, arguments):
    for condition in ("push.*--force", "push"):
        front = f"condition: {condition}\nscope: tool:bash"
        assert await findings(front, tool, arguments) == 1


async def test_text_that_only_resembles_a_patch_is_judged():
    assert await findings("words: Kestrel", "post", {"input": "--- Notes ---\n- Kestrel\n"}) == 1
    whole_file = {"path": "a.py", "op": "create", "diff": "def f():\n\n    print(1)\n"}
    assert await findings(NO_PRINT, "edit", whole_file) == 1


@pytest.mark.parametrize("path_is_first", [True, False])
async def test_edits_that_come_as_a_string_of_json(path_is_first):
    def call(old, new, path="a.py"):
        items = [("edits", json.dumps([{"oldText": old, "newText": new}])), ("path", path)]
        return dict(items[::-1] if path_is_first else items)

    bad = call("x", "x\nprint(1)")
    assert check(Rules(rule(NO_PRINT)), bad, tool="edit", blocked="print(").error
    assert await findings(NO_PRINT, "edit", call("print(1)", "x")) == 0
    assert await findings("words: print", "edit", call("print(1)", "x")) == 0
    assert await findings(NO_PRINT, "edit", call("x", "print(1)", "a.md")) == 0
    assert await findings(NO_PRINT, "edit", {**bad, "edits": "[ print(1)"}) == 1
    (edit,) = ToolCall(id="1", name="edit", arguments=bad).edits
    assert (edit.path, edit.added, edit.removed) == ("a.py", "x\nprint(1)", "x")


@pytest.mark.parametrize(("command", "found"), [("view", 0), ("undo_edit", 1), ("create", 1)])
async def test_viewing_a_file_with_the_text_editor_is_no_edit(command, found):
    front = "condition: .*\nscope: tool:write, tool:edit\nglobs: uv.lock"
    call = {"command": command, "path": "uv.lock"}
    assert await findings(front, "str_replace_based_edit_tool", call) == found


async def test_many_paths_after_many_strings():
    paths = [f"{n}.md" for n in range(3000)]
    call = {"lines": ["x"] * 3000, "content": "print(1)", "paths": paths}
    rules = Rules(rule(NO_PRINT))
    for last, fires in (("a.md", False), ("a.py", True)):
        model = ScriptedModel(tool_input("write", {**call, "paths": [*paths, last]}))
        seen = await play(model, rules, client={"max_retries": 0})
        assert bool(seen.result.findings) == fires


@pytest.mark.parametrize(
    ("script", "found"),
    [
        ("git diff ${x} | head", 0),
        ('git commit -m "Fix ${x}"', 0),
        ("cd ${x} && git status", 0),
        ("git -C ${x} push", 1),
        ("git push ${x}", 1),
        ("git ${x}", 1),
        ("${x} git push --force", 1),
        ("${x}git push --force", 1),
        ("timeout ${x} git push --force", 1),
        ("cd ${x} && git push --force", 1),
    ],
)
async def test_a_command_with_a_part_that_javascript_fills_in(script, found):
    code = f"const x = load('x'); await tools.exec_command({{cmd: `{script}`}})"
    assert await findings("command: git push --force", "exec", {"input": code}) == found


NO_LOCKS = "condition: '**/*.lock'"


@pytest.mark.parametrize(
    "before", ["tools.read({});" * 1001, "(" * 70 + "1" + ")" * 70 + ";"], ids=["calls", "depth"]
)
async def test_a_write_is_seen_in_javascript_that_is_past_a_limit(before):
    async def fires(front, tool, path):
        _, call = js(tool, {"path": path, "content": "print(1)"})
        return await findings(front, "exec", {"input": before + call["input"]})

    assert await fires(NO_PRINT, "write", "a.py")
    assert await fires(NO_LOCKS, "write", "a.lock")
    assert not await fires(NO_PRINT, "write", "a.txt")
    assert not await fires(NO_LOCKS, "read", "a.lock")


async def test_a_script_that_uses_a_long_variable_often_is_still_read():
    script = f"T={'x' * 3000}; F=a.lock;" + 'echo "$T";' * 40
    assert await findings(NO_LOCKS, "bash", {"command": script + "echo a > $F"})
    assert not await findings("command: git push", "bash", {"command": script + "git status"})


GIT_HEADER = "diff --git a/a.lock b/a.lock\nindex 1..2\n"


@pytest.mark.parametrize("kind", ["write", "edit"])
@pytest.mark.parametrize(
    ("patch", "kinds"),
    [
        (GIT_HEADER + "--- a/a.lock\n+++ b/a.lock\n@@\n-a\n+b\n", "edit"),
        (GIT_HEADER + "--- /dev/null\n+++ b/a.lock\n@@\n+b\n", "write"),
        (GIT_HEADER, "write edit"),
        (GIT_HEADER + "@@\n+b\n", "write edit"),
        (GIT_HEADER + "diff --git a/b b/b\n--- a/b\n+++ b/b\n", "write edit"),
    ],
)
def test_a_git_header_has_the_kind_that_its_next_lines_give_it(patch, kinds, kind):
    rules = Rules(rule(f"condition: '.*'\nscope: tool:{kind}(*.lock)"))
    blocked = "--git a/a.lock" if kind in kinds else None
    report = check(rules, {"input": patch}, tool="apply_patch", blocked=blocked)
    assert bool(report.error) == (kind in kinds)
