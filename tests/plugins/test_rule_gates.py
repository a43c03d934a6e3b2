"""Rules that depend on a path, a mode, a syntax tree or a judge."""

import json

import pytest

from streamhooks import Client, ConfigError, LimitError, PluginError, ProviderError
from streamhooks.testing import ScriptedModel, check, reasoning, tool_input
from streamhooks_rules import Rules
from tests.support.chat import says
from tests.support.rules import rule
from tests.support.runs import every_cut, play
from tests.support.shared import needs_ast_grep


async def findings(rules, *items, **settings):
    seen = await play(ScriptedModel(items), Rules(rules, **settings), client={"max_retries": 0})
    return [finding.action for finding in seen.result.findings]


@pytest.mark.parametrize(
    ("gate", "arguments", "fires"),
    [
        ("scope: tool:write(*.py)", {"path": "/a/b.py"}, True),
        ("scope: tool:write(*.py)", {"filePath": ".hidden.py"}, True),
        ("scope: tool:write(*.py)", {"path": "b.pyi"}, False),
        ("scope: tool:write(*.py)", {"name": "b.py"}, False),
        ("scope: tool:write(*.py)", {"deep": {"path": "b.py"}}, False),
        ("scope: tool:write(*.py)", {"paths": ["a.txt", "b.py"]}, True),
        ("scope: tool:write(*.py)", {"path": "a.txt", "new_path": "b.py"}, True),
        ("scope: tool:edit(*.py)", {"path": "b.py"}, False),
        ("scope: tool(*.{c,h}), bash", {"path": "b.h"}, True),
        ("scope: write(*.c, *.h)", {"path": "b.h"}, True),
        ("globs: src/**/*.ts", {"path": "./src/a.ts"}, True),
        ("globs: src/**/*.ts", {"path": "src\\x\\a.ts"}, True),
        ("globs: src/**/*.ts", {"path": "lib/../src/a.ts"}, True),
        ("globs: src/*.ts", {"path": "src/x/a.ts"}, False),
        ("globs: '**/src/*.ts'", {"path": "/home/src/a.ts"}, True),
        ("globs: app/[id]/*.ts", {"path": "app/[id]/a.ts"}, True),
        ("globs: src/", {"path": "src/x/a.ts"}, True),
        ("globs: src/**\nscope: write(*.ts)", {"path": "lib/a.ts"}, False),
    ],
)
def test_paths_before_and_after_the_content(gate, arguments, fires):
    rules = Rules(rule(f"condition: FIXME\n{gate}"))
    for call in ({**arguments, "content": "# FIXME"}, {"content": "# FIXME", **arguments}):
        result = check(rules, call, blocked="FIXME" if fires else None)
        assert len(result.findings) == fires


async def test_globs_keep_a_rule_off_prose():
    assert await findings(rule("condition: a\nglobs: *"), "a") == []


async def test_a_huge_path_is_refused():
    model = ScriptedModel(tool_input("write", {"content": "a", "path": "x" * 5000}))
    seen = await play(model, Rules(rule("condition: a\nglobs: *.py")))
    assert isinstance(seen.result.error, LimitError)


@pytest.mark.parametrize(
    ("tool", "path", "fires"),
    [
        ("write", "src/a.rs", True),
        ("MultiEdit", "a.rs", True),
        ("write_file", "a.go", True),
        ("write", "a.py", False),
        ("read", "a.rs", False),
        ("credit", "a.rs", False),
    ],
)
async def test_a_glob_as_a_condition_holds_the_call_until_its_path_is_known(tool, path, fires):
    rules = Rules(rule("condition: [*.rs, *.go]\naction: stop"))
    for pieces in every_cut(json.dumps({"content": "body", "path": path})):
        seen = await play(ScriptedModel(["a.rs", tool_input(tool, *pieces)]), rules)
        assert (bool(seen.result.error), "body" in seen.shown("tool_input")) == (fires, not fires)


@pytest.mark.parametrize(
    ("front", "on_prose", "on_tools"),
    [
        ("interruptMode: always", "abort", "abort"),
        ("interrupt-mode: prose-only", "abort", "flag"),
        ("interrupt_mode: Tool_Only", "flag", "abort"),
        ("interruptMode: never\naction: stop", "flag", "flag"),
        ("interruptMode: never\naction: redact", "replace", "flag"),
    ],
)
async def test_interrupt_modes(front, on_prose, on_tools):
    rules = rule(f"condition: bad\nscope: text, thinking, tool\n{front}")
    assert await findings(rules, "bad") == await findings(rules, reasoning("bad")) == [on_prose]
    assert await findings(rules, tool_input("t", {"a": "bad"})) == [on_tools]


async def test_a_rule_in_shadow_changes_nothing_beside_one_that_is_enforced():
    def write(content: str) -> str:
        return "written"

    rules = [
        rule("condition: bad\nshadow: true", name="a"),
        rule("condition: worse\nshadow: true\naction: redact", name="b"),
        rule("condition: worst\naction: redact", name="c"),
        rule("condition: meh\nshadow: true\naction: warn", name="d"),
    ]
    model = ScriptedModel(["b", "ad worse worst", tool_input("write", {"content": "meh"})], "Done")
    seen = await play(model, Rules(rules), tools=[write])
    assert [delta.text for delta in seen.of("text_delta")] == ["b", "ad worse [redacted]", "Done"]
    assert sorted((f.reason, f.action, f.enforced) for f in seen.result.findings) == [
        ("rule a", "abort", False),
        ("rule b", "replace", False),
        ("rule c", "replace", True),
        ("rule d", "flag", False),
    ]
    assert seen.of("tool_result")[0].result.output == "written"


@pytest.mark.parametrize(
    ("arguments", "fires"),
    [
        ({"content": "if x:\n    eval( y )", "path": "a.py"}, True),
        ({"path": "a.MTS", "edits": [{"newText": "eval(y)"}]}, True),
        ({"path": "a.go", "content": "func f() { fmt.Println(1) }"}, True),
        ({"path": "a.py", "content": "# eval(y)\n'eval(y) \ud800'"}, False),
        ({"path": "a.py", "old_string": "eval(y)", "new_string": "y"}, False),
        ({"path": "a.sql", "content": "eval(y)"}, False),
        ({"content": "eval(y)"}, False),
    ],
)
@needs_ast_grep
async def test_ast_conditions(arguments, fires):
    rules = rule("astCondition: ['eval($A)', 'fmt.Println($A)']")
    assert await findings(rules, "eval(y)", tool_input("write", arguments)) == ["abort"] * fires


@pytest.mark.parametrize(("answer", "passes"), [("No.", True), ("Yes", False), ("Perhaps", False)])
async def test_a_question_holds_the_passage_until_the_judge_says_no(answer, passes):
    judge = ScriptedModel(answer)
    rules = Rules(rule("question: Is it rude?\naction: stop"), judge_model=judge)
    seen = await play(["Go ", "away. ", "Now."], rules)
    assert seen.shown() == "Go away. Now." * passes
    (request,) = judge.requests
    assert "Go away. Now." in request.messages[0].text
    assert "Is it rude?" in request.messages[0].text


async def test_a_condition_beside_a_question_is_a_prefilter():
    judge = ScriptedModel("yes")
    front = "question: Is it a PIN?\ncondition: '\\d{4}'\naction: redact"
    rules = Rules(rule(front), judge_model=judge)
    seen = await play(["Not ", "here."], rules)
    assert (len(seen.of("text_delta")), judge.requests) == (2, [])
    assert check(rules, "Use 1234 now", blocked="1234").text == "Use [redacted]"
    clear = Rules(rule(front), judge_model=ScriptedModel("no"))
    assert check(clear, "Use 1234 now").text == "Use 1234 now"


async def test_a_question_about_a_call_is_asked_only_for_its_files():
    judge = ScriptedModel("yes")
    rules = rule("question: Is it a stub?\nglobs: *.py")
    for path, expected in (("a.txt", []), ("a.py", ["abort"])):
        call = tool_input("write", {"content": "pass", "path": path})
        assert await findings(rules, call, judge_model=judge) == expected
    assert len(judge.requests) == 1


@pytest.mark.parametrize("shadow", [False, True])
async def test_a_judge_that_fails_lets_text_by_only_in_shadow(shadow):
    judge = ScriptedModel(ProviderError("no capacity for Hello", status=500))
    seen = await play(
        ["Hello"], Rules(rule(f"question: Rude?\nshadow: {shadow}"), judge_model=judge)
    )
    assert ("Hello" in seen.everything) == shadow
    assert isinstance(seen.result.error, PluginError) != shadow


async def test_the_judge_is_named_in_the_config(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    asking = rule("action: stop\nquestion: Is it rude?")
    with pytest.raises(ConfigError, match=r"r:3: a question needs a judge.*judge_model"):
        Client(rules=asking)
    (tmp_path / "streamhooks.toml").write_text(
        f"[plugins.rules]\njudge_model = 'openai-chat:m'\njudge_base_url = '{server.url}'"
    )
    server.play(says("Y", "es"))
    assert (await play(["Go away"], client={"rules": asking})).result.error.reason == "rule r"


async def test_words_do_not_match_the_keys_of_a_call():
    assert await findings(rule("words: [content]"), tool_input("write", {"content": "a"})) == []
