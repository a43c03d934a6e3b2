import pytest

from streamhooks.calls.javascript import ToolUse, string_literals, tool_uses


@pytest.mark.parametrize(
    "code",
    [
        r'await tools.apply_patch("a\nb")',
        r"text(await tools['apply_patch']('\x61\n\u{62}'));",
        "const p = `a\nb`; await tools.apply_patch(p)",
        'const b = "b"; await tools.apply_patch(`a\n${b}`)',
        r'await tools.apply_patch("a" + /* c */ "\n" + ("b"))',
        r'await tools.apply_patch(["a", ...["b"]].join("\n"))',
        r'const l = ["a"]; l.push("b"); await tools.apply_patch(l.join("\n"))',
        r'let p = "a"; p += "\nb"; await tools.apply_patch(p)',
        "await tools.apply_patch(String.raw`\na\nb\n`.trim())",
        r'let p = "a\nb"; { let p = "c" } await tools.apply_patch(p)',
        r'try { const p = "a\nb"; await tools.apply_patch(p) } catch (e) { text(e) }',
    ],
)
def test_a_string_is_worked_out(code):
    assert tool_uses(code) == [ToolUse("apply_patch", "a\nb")]


def test_objects_and_loops():
    code = 'for (const cmd of ["a", "b"]) await tools.exec_command({cmd, "tty": true, n: 5})'
    assert [use.arguments for use in tool_uses(code)] == [
        {"cmd": "a", "tty": True, "n": 5},
        {"cmd": "b", "tty": True, "n": 5},
    ]


def test_comments_and_strings_call_nothing():
    assert tool_uses('// tools.a("x")\ntext("tools.b(1)")') == []


@pytest.mark.parametrize(
    "code",
    [
        'tools.run(make("hidden"))',
        'tools.run({cmd: `ls ${make("hidden")}`})',
        '["hidden"].map(cmd => tools.run({cmd}))',
        'const cmd = "ls"; ["hidden"].map(cmd => tools.run({cmd}))',
        'let c = "hidden"; if (x) c = "ls"; tools.run(c)',
        'let c = "ls"; const f = () => tools.run(c); c = "hidden"; f()',
        'const {run} = tools; run("hidden")',
        'const run = tools.run; run("hidden")',
        'globalThis.tools.run("hidden")',
        'tools[name]("hidden")',
        'tools.run("hidden"',
        'tools.run("hidden',
        'tools.run("hidden");' + "/[" * 100_000,
        "(" * 5000 + 'tools.run("hidden")' + ")" * 5000,
        'let a = "hidden";' + "a = a + a;" * 100 + "tools.run(a)",
        'let a = ["hidden"];' + "a = [a, a];" * 100 + "tools.run(a)",
        'let a = ["hidden"]; a.push(a); tools.run(a)',
    ],
    ids=lambda code: code[:60],
)
def test_what_cannot_be_worked_out_is_marked_and_left_among_the_literals(code):
    assert not all(use.is_resolved for use in tool_uses(code))
    assert "hidden" in string_literals(code)


def test_literals_are_decoded():
    assert string_literals(r'f("\ud83d\ude00\n", `a${g("b")}`)') == ["😀\n", "a${...}", "b"]


@pytest.mark.parametrize(
    ("code", "value"),
    [
        (r'"\101\47\u{0000041}"', "A'A"),
        ('"a\\\rb\\\u2028c\\\r\nd"', "abcd"),
        ("`a\r\nb` + String.raw`\r`", "a\nb\n"),
        ('1 + 2 + "a" + 1 + 2', "3a12"),
        (r'"\ufeffa\x1c".trim()', "a\x1c"),
    ],
)
def test_a_value_is_the_one_that_javascript_gives(code, value):
    assert tool_uses(f"tools.run({code})") == [ToolUse("run", value)]


@pytest.mark.parametrize(
    "code",
    [
        'const l = ["ls", "hidden"]; for (let i = 0; i < 2; i++) tools.run(l[i])',
        'let c = "ls"; while (x) { tools.run(c); c = "hidden" }',
        'let c = "ls"; for (const x of y) { tools.run(c); c = "hidden" }',
        'let c = "ls"; for (c of ["hidden"]); tools.run(c)',
        'var c = "ls"; { var c = "hidden" } tools.run(c)',
        'let c; const f = () => { c = "hidden" }; c = "ls"; f(); tools.run(c)',
        'const c = "ls"; try { throw "hidden" } catch (c) { tools.run(c) }',
        'const l = ["ls", "hidden"]; l.shift(); tools.run(l[0])',
        'tools.run([...x, "ls", "hidden"][1])',
        'const o = {c: "ls"}; Object.assign(o, {c: "hidden"}); tools.run(o)',
        'const o = {c: "ls"}; const f = () => tools.run(o); o.c = "hidden"; f()',
    ],
)
def test_a_value_that_has_changed_is_not_taken_for_the_old_one(code):
    assert not all(use.is_resolved for use in tool_uses(code))


@pytest.mark.parametrize(
    "code",
    [
        'for (let i = 0; i < 2; i++) tools.run({c: "ls"})',
        'const o = {c: "ls"}; text(JSON.stringify(o)); tools.run(o)',
        'async function main() { const l = []; l.push("ls"); tools.run({c: l.join()}) }',
    ],
)
def test_a_value_that_stays_as_it_is_is_known(code):
    assert tool_uses(code) == [ToolUse("run", {"c": "ls"})]
