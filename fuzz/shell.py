"""What is read from a shell script, against what bash does with it.

Only scripts that are generated here are run. They use bash's own commands and two functions, with
no program on the path, in an empty folder of their own.
"""

from __future__ import annotations

import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from fuzz.choices import Choices
from streamhooks.calls.shell import read_script

BASH = shutil.which("bash")

# `mark` writes no line end, at which the output of two commands in a pipe could mix.
_PRELUDE = r"""
mark() { printf '%s\0' "${@//$'\n'/$'\2'}" $'\1' >&9; }
cat() { local all; IFS= read -rd '' all; printf %s "$all"; }
exec 9>&1 >&2
"""
_WORD_PARTS = [
    *("a", "-f", "b=c", "''", '""', "'a b'", '"a b"', r"\a", r"\ ", r"\;", r"\\", r"\'", "a#"),
    *("'\"'", '"\'"', r'"\""', r'"\a"', r'"\\"', "'\\'", "'#'", "'a\nb'", '"a\nb"', "'<<E'", "%"),
    *(
        r"$'\n'",
        r"$'\x41'",
        r"$'\''",
        r"$'\101'",
        r"$'\0101'",
        '$"a"',
        "\\\n",
        '"a\\\nb"',
        "\u00e9",
    ),
    *("${v}", '"$v"', '"${v}x"', '"$(echo a)"', "$(echo a)", "`echo a`", '" $v "', "'|'", '"&&"'),
]
_LINES = ("a", " E", "\tE", "E ", "", r"\a", r"\\", "$v", r"\$v", "'", '"', "#", ")", "a\\", "\ta")
# `@` stands for a word, `%` for a script, `?` for that script quoted, and `~` for a line of text.
_FORMS = [
    *("mark @", "mark @ @", "m'ar'k @", "\\mark @", "w=a mark @", "mark @ 2>&1 @", "2>&1 mark @"),
    *("%; %", "%\n%", "% && %", "% | %", "false || %", "% # a'\n%", "% &&\n%", "% |\n%", "! %"),
    *(
        "( % )",
        "{ %; }",
        "if true; then %; fi",
        "for i in a; do %; done",
        "case a in b|a) %;; esac",
    ),
    *("w=$( % )", ': "$( % )"', ": ${u:-$( % )}", "f() { %; }; f", "eval ?", "time %"),
    *("[[ a ]] && %", ": $((1 << 2))\n%", "echo @ >out", "echo -n @ @ >>out", "cat <<<@ >out"),
    *("{ cat <<E >out\n~\n~\nE\n}", "{ cat >out <<'E'\n~\n~\nE\n}", "{ cat <<-E >out\n~\n\tE\n}"),
    *("{ cat <<E\n$( % )\nE\n}", "{ cat <<E; %\n~\nE\n}"),
]


def _script(choices: Choices, depth: int) -> str:
    def fill(gap: re.Match[str]) -> str:
        if gap[0] == "@":
            return "".join(choices.one_of(_WORD_PARTS) for _ in range(1 + choices.below(3)))
        if gap[0] == "~":
            return choices.one_of(_LINES)
        inner = _script(choices, depth - 1) if depth else "mark a"
        return inner if gap[0] == "%" else shlex.quote(inner)

    form = choices.one_of(_FORMS).replace("f()", f"f{depth}()").replace("}; f", f"}}; f{depth}")
    return re.sub("[@%?~]", fill, form)


def _run_in_bash(text: str) -> tuple[list[list[str]], str]:
    """The arguments of each `mark`, and the text of the file `out`."""
    assert BASH is not None
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [BASH, "--norc", "-c", _PRELUDE + text],
            cwd=folder,
            env={"PATH": folder, "LC_ALL": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=10,
        )
        out = Path(folder, "out")
        written = out.read_bytes().decode() if out.exists() else ""
    calls = done.stdout.decode().replace("\2", "\n").split("\1\0")[:-1]
    return [call.split("\0")[:-1] for call in calls], written


def shell(data: bytes) -> None:
    """What runs and what is written are seen, unless the script counts as unparsed."""
    text = "v=x\n" + _script(Choices(data), 2)
    script = read_script(text)
    if not script.is_parsed:
        return
    calls, written = _run_in_bash(text)
    seen = [list(command.argv[1:]) for command in script.commands if command.program == "mark"]
    for call in calls:
        assert call in seen, (text, call, seen)
    added = [edit.added for edit in script.edits if edit.path == "out"]
    if len(added) == 1 and "$(" not in added[0]:  # output that is not known stays as written
        assert written in added[0], (text, written, added)
