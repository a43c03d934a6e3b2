"""What is read from JavaScript, against what Node.js does with it.

Only programs that are generated here are run, in a context that has nothing but a mock `tools`.
"""

from __future__ import annotations

import itertools
import json
import re
import subprocess
from contextlib import ExitStack
from functools import cache
from typing import Any

from fuzz.choices import Choices
from streamhooks.calls.javascript import string_literals, tool_uses

_RUNNER = """
const vm = require("vm");
let calls;
const get = (_, name) => (argument) => { calls.push(JSON.stringify([name, argument])) };
const context = vm.createContext({tools: new Proxy({}, {get})});
require("readline").createInterface({input: process.stdin}).on("line", (line) => {
    calls = [];
    try { vm.runInContext(`(() => {${JSON.parse(line)}\\n})()`, context) } catch {}
    console.log(`[${calls}]`);
});
"""
_PRELUDE = 'var s = "s"; let n = 0, l = ["x", "y"], o = {k: "v"};\n'
_IN_STRINGS = [
    *("a", "b", " ", "\u00e9", "\U0001f600", "\t", "\ufeff", "\x85", "\u2028", "$", "//", "/*"),
    *(r"\n", r"\\", r"\'", r"\"", r"\`", r"\x41", r"\u0041", r"\u{41}", r"\u{0000041}", r"\q"),
    *(r"\ud83d\ude00", r"\0", r"\101", r"\47", r"\8", r"\v", r"\x1c", r"\${"),
    *("\\\n", "\\\r\n", "\\\r", "\\\u2028"),
]
_IN_TEMPLATES = [*_IN_STRINGS, "\n", "\r\n", "\r", '"', "${s}", "${n}", "${l}", "${o.k}"]
_ATOMS = ("s", "n", "1", "010", "true", "o.k", "l[0]", "l[n]", "l.join()", 'l.join("-")', "l", "o")
_EXPRESSIONS = [
    *("@ + @", "@ + @ + @", "(@)", "(@, @)", "[@, @].join(@)", "[@, ...l][1]", "[, @][0]"),
    *("(@).trim()", "(@).trimStart()", "(@).trimEnd()", "(@).concat(@)", "`${@}`", "n ? @ : @"),
    *("({k: @}).k", "({k: @, ...o}).k", "({k: @, ...(n ? 0 : o)}).k", "/* c */ @", "@ || @"),
]
_STATEMENTS = [
    *("s = @;", "s += @;", "var s = @;", "n += 1;", "n++;", "o.k = @;", "o.k += @;"),
    *("l[0] = @;", "l.unshift(@);", "l.pop();", "l.shift();", "l.reverse();"),
    *("delete o.k;", "Object.assign(o, {k: @});", "[s] = [@];", "for (s of [@]);"),
    *(
        "{ # }",
        "{ let s = @; # }",
        "if (n) { # }",
        "if (!n) { # }",
        "for (const s of [@, @]) { # }",
    ),
    *("for (let i = 0; i < 2; i++) { # # }", "try { throw @ } catch (s) { # }", "(() => { # })();"),
    *(
        "{ const f = () => { # }; # f(); }",
        "((p) => { p.k = @ })(o);",
        "[0, 1].map(() => { # # });",
    ),
    *("tools.run(@);", "tools.run(@);", "tools.run({cmd: @});", 'tools["run"]([@, @]);'),
]
_processes = ExitStack()


@cache
def _node() -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    return _processes.enter_context(
        subprocess.Popen(["node", "-e", _RUNNER], stdin=pipe, stdout=pipe)
    )


def close() -> None:
    _processes.close()
    _node.cache_clear()


def _calls_in_node(code: str) -> list[Any]:
    node = _node()
    assert node.stdin
    assert node.stdout
    node.stdin.write(json.dumps(code).encode() + b"\n")
    node.stdin.flush()
    return list(json.loads(node.stdout.readline()))


def _literal(choices: Choices) -> str:
    opening = choices.one_of(['"', "'", "`", "String.raw`"])
    parts = _IN_TEMPLATES if opening.endswith("`") else _IN_STRINGS
    return opening + "".join(choices.one_of(parts) for _ in range(choices.below(4))) + opening[-1]


def _expression(choices: Choices, depth: int) -> str:
    kind = choices.below(3 if depth else 2)
    if kind < 2:
        return _literal(choices) if kind else choices.one_of(_ATOMS)
    return re.sub("@", lambda _: _expression(choices, depth - 1), choices.one_of(_EXPRESSIONS))


def _statement(choices: Choices, depth: int) -> str:
    def fill(gap: re.Match[str]) -> str:
        if gap[0] == "@":
            return _expression(choices, 2)
        return _statement(choices, depth - 1) if depth else "tools.run(s);"

    return re.sub("[@#]", fill, choices.one_of(_STATEMENTS))


def check_program(code: str) -> None:
    """Each call that is made is read with the arguments that it has, or is marked as unresolved."""
    numbers = itertools.count()
    code = re.sub(r"\brun\b", lambda _: f"run{next(numbers)}", code)
    uses = tool_uses(_PRELUDE + code)
    for name, actual in _calls_in_node(_PRELUDE + code):
        own = [use for use in uses if use.name in (name, "")]
        assert any(use.arguments == actual or not use.is_resolved for use in own), (code, actual)


def javascript(data: bytes) -> None:
    choices = Choices(data)
    statements = [_statement(choices, 2) for _ in range(choices.below(4))]
    # A `push` counts whichever branch it is in, so it is tried only outside them.
    statements.insert(choices.below(4), choices.one_of(["", f"l.push({_literal(choices)});"]))
    check_program("\n".join(statements) + f"tools.run({_expression(choices, 2)})")
    literal = _literal(choices).removeprefix("String.raw")
    if "${" not in literal:
        for _, actual in _calls_in_node(f"tools.run({literal})"):
            assert string_literals(literal) == [actual], literal
            assert actual in string_literals(f"f({literal}"), literal  # which cannot be parsed
