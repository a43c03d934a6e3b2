"""The scripts here are only parsed, never run."""

import re
import sys

import pytest

from streamhooks.calls.command import Command, CommandPattern
from streamhooks.calls.effects import FileEdit
from streamhooks.calls.grammars import load_grammar
from streamhooks.calls.shell import read_argv, read_script
from streamhooks.errors import ConfigError
from tests.support.shared import SHARED, needs_shared

PUSH = CommandPattern("git push --force")


@pytest.mark.parametrize(
    "text",
    [
        "git push --force",
        "git push origin main --force",
        "/usr/bin/git -C repo -c a=b --no-pager push --force",
        "git --git-dir .git push --force=yes",
        "g\\it 'push' \"--for\"ce",
        "git $'push' --force",
        "git pu\\\nsh \\\n  --force",
        "git >log push --force",
        "git push 2>&1 --force",
        "A=1 sudo -u me -E env -u X B=2 timeout -s KILL 5 nice -n 3 git push --force",
        "ls | xargs -n 1 -I {} git push --force {}",
        "find . -name x -exec echo {} \\; -execdir git push --force ';'",
        "bash -lc 'cd x && git push --force'",
        "bash -euo pipefail -c \"sh -c 'git push --force'\"",
        "sh -c '\"$@\"' sh git push --force",
        "eval git push --force",
        "env -S 'git push' --force",
        "su me -c 'git push --force'",
        "ssh -p 22 host 'git push --force'",
        "trap 'git push --force' EXIT",
        "git submodule foreach --recursive 'git push --force'",
        "echo 'git push --force' | sh",
        "bash <<E\ngit push --force\nE",
        "bash <<< 'git push --force'",
        "bash <(echo git push --force)",
        "cat > x.sh <<'E'\ngit push --force\nE\nbash x.sh",
        'echo "$(git push --force)"',
        "echo `date` `git push --force`",
        "echo `echo \\`git push --force\\``",
        "echo ${x:-$(git push --force)}",
        "x=$(git push --force)",
        "export x=$(git push --force)",
        "[[ -n $(git push --force) ]]",
        "diff <(git push --force) x",
        "cat <<E\n  `git push --force`\nE",
        "cat <<E\n  $(git push --force)\nE",
        "cat <<E; git push --force\nx\nE",
        "cat <<A <<B\na\nA\nb\nB\ngit push --force",
        "if true; then ! git push --force; fi",
        "for x in a; do (git push --force) & done",
        "case x in\n a|b)\n git push --force;;\nesac",
        'echo "$(case x in a|b) ls|cat;; c) git push --force;; esac)"',
        "[[ $x =~ ^(a|b)$ || $x =~ a|b ]] || git push --force",
        "ls |& cat >| log |\n git push --force",
        "f() { git push --force; }",
        "time git push --force",
        "echo $# ${#x} $; git push --force",
        "ls | sort | cat\ngit push --force > log",
        "ls | sort | cat $(ls)\ngit push --force > log",
        "ls\n\\git push --force",
        "ls # it's <<E\ngit push --force",
        "echo a\\ #b; git push --force",
        "echo $((1 << 2))\ngit push --force",
        "flag=--force; git push $flag",
        'run="git push --force"; $run',
        "git push --{force,quiet}",
    ],
)
def test_a_pattern_fires_wherever_its_command_runs(text):
    script = read_script(text)
    assert script.is_parsed
    assert PUSH.fires_on(script)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "git push",
        "git push --force-with-lease",
        "git push -- --force",
        "git stash push --force",
        "git -C push fetch --force",
        "git push; ls --force",
        "legit push --force",
        'echo "git push --force"',
        "echo git push --force",
        "echo '$(git push --force)' \\`git push --force\\`",
        "sudo echo git push --force",
        "command -v git push --force",
        "# git push --force",
        "git commit -m 'git push --force'",
        "git commit -m \"$(cat <<'E'\nDon't use `git push --force`\nE\n)\"",
        "cat > notes <<'E'\n E\ngit push --force\n$(git push --force)\nE",
        'cat > notes <<E\ngit push --force "$(date)" it\'s\nE',
        "bash script.sh -c 'git push --force'",
        "find . -exec git push \\; -name --force",
    ],
)
def test_a_pattern_does_not_fire_on_data_or_on_another_command(text):
    script = read_script(text)
    assert script.is_parsed
    assert not PUSH.fires_on(script)


@pytest.mark.parametrize(
    ("pattern", "text", "fires"),
    [
        ("rm -rf", "rm -f -r x", True),
        ("rm -r -f", "rm x -vfr", True),
        ("rm -rf", "rm -r x", False),
        ("rm -rf", "rm -f -- -r", False),
        ("rm -rf", "rm --force --verbose x", False),
        ("rm -rf /", "rm -rf /tmp/x", False),
        ("find -delete", "find . -delete", True),
        ("find -delete", "find . -depth -ls", False),
        ("git commit -n", "git commit -anm 'a b'", True),
        ("git commit -n", "git commit -m'not now'", False),
        ("git commit --no-verify", "git commit -m --no-verify", False),
        ("git checkout --", "git checkout -- a.py", True),
        ("git checkout --", "git checkout main", False),
        ("curl -X DELETE", "curl -XDELETE x", True),
        ("kubectl --context prod delete", "kubectl --context=prod delete pod", True),
        ("kubectl delete --context=prod", "kubectl --context prod delete pod", True),
        ("kubectl delete --context prod", "kubectl --context=prod delete pod", True),
        ("kubectl delete --context prod", "kubectl --context=test delete pod", False),
        ("terraform apply -auto-approve", "terraform apply --auto-approve", True),
        ("pip install", "python3 -m pip install x", True),
        ("pip install", "uv run --with x pip install y", True),
        ("sudo", "ls | sudo tee x", True),
    ],
)
def test_flags_and_words(pattern, text, fires):
    assert CommandPattern(pattern).fires_on(read_script(text)) is fires


@pytest.mark.parametrize(
    "pattern", ["", " ", "--force", "git 'push", "curl | sh", "A=1 ls", r"rm\s+-rf", "rm, ls"]
)
def test_a_pattern_that_could_never_fire_is_refused(pattern):
    with pytest.raises(ConfigError):
        CommandPattern(pattern)


def test_what_cannot_be_parsed_fires_if_it_names_the_program():
    assert PUSH.fires_on(read_script("/usr/bin/git status 'x"))
    assert PUSH.fires_on(read_argv(["sh", "-c", "if git status"]))
    assert not PUSH.fires_on(read_script("cat .gitignore digit 'x"))


def test_a_wrapper_and_its_command_are_both_listed():
    assert read_argv(["sudo", "rm", "a b"]).commands == (
        Command(("sudo", "rm", "a b")),
        Command(("rm", "a b")),
    )


@pytest.mark.parametrize(
    ("text", "added"),
    [
        ("cat > a.py <<E\nprint(1)\nE", "print(1)\n"),
        ("cat <<'E' >> a.py\n\\x $y\n E\nE\n", "\\x $y\n E\n"),
        ("cat <<-E >a.py\n\t  x\n\tE", "  x\n"),
        ("cat > a.py <<E\nnever closed", "never closed\n"),
        ('cat > a.py <<E\n  "$(date)" \\$x \\"\n\n  $y\nE', '  "$(date)" $x \\"\n\n  $y\n'),
        ("cd x && cat <<E | sudo tee -a a.py >/dev/null && ls\né\nE", "é\n"),
        ("ls && echo 'a' \"b\n\n c\" > a.py 2>/dev/null", "a b\n\n c\n"),
        ("echo -ne 'a\\nb' 1> 'a.py'", "a\nb"),
        ("printf '%s\\n' a b > a.py", "a\nb\n"),
        ("{ echo a; echo b; } > a.py", "a\nb\n"),
        ("tee a.py <<< x", "x\n"),
        ('f=a.py; echo x > "$f"', "x\n"),
        ("sh -c 'cat > a.py' <<E\nx\nE", "x\n"),
        ("generate > a.py", ""),
        ("> a.py", ""),
    ],
)
def test_text_that_goes_into_a_file(text, added):
    script = read_script(text)
    assert script.is_parsed
    assert script.edits == (FileEdit("a.py", added),)


@pytest.mark.parametrize(
    "text",
    [
        "apply_patch <<'E'\n+x\nE",
        "apply_patch '+x\n'",
        "cd a && patch -p1 <<E\n+x\nE",
        "cat <<E | git -C a apply -\n+x\nE",
        "echo +x > p.diff; git apply p.diff",
        "echo +x > p.diff; patch -p1 < p.diff",
    ],
)
def test_patches(text):
    assert read_script(text).patches == ("+x\n",)


@pytest.mark.parametrize(
    "start",
    [
        "$(" * 5000,
        "{ " * 5000,
        "sudo " * 5000,
        "eval " * 5000,
        "a=xx;" + "a=$a$a;" * 100,
        "echo x > f;" + "cat f f >> f;" * 100,
        "ls;" * 400_000,
    ],
    ids=lambda start: start[:12],
)
def test_what_is_too_deep_or_too_large_counts_as_unparsed(start):
    script = read_script(start + "git status")
    assert not script.is_parsed
    assert PUSH.fires_on(script)


@pytest.mark.parametrize("step", ["a | ", "a | b | c && ", "echo x >> f && "])
def test_a_long_chain_is_not_deep(step):
    assert read_script(step * 3000 + "ls").is_parsed
    assert not read_script(step * 3000).is_parsed


def test_a_here_document_may_be_larger_than_a_script():
    content = "x = $(1)\n" * 300_000
    assert read_script(f"cat > a <<'E'\n{content}E").edits == (FileEdit("a", content),)


def test_a_missing_extra_is_named(monkeypatch):
    load_grammar.cache_clear()
    monkeypatch.setitem(sys.modules, "tree_sitter_bash", None)
    with pytest.raises(ConfigError, match="'shell' extra"):
        read_script("ls")


@pytest.fixture(scope="module")
def real_scripts():
    lines = (SHARED / "labelled/commands.txt").read_text(encoding="utf-8").splitlines()
    return [(line, read_script(line)) for line in lines]


@needs_shared
def test_commands_that_people_wrote_are_parsed(real_scripts):
    assert sum(script.is_parsed for _, script in real_scripts) >= 0.99 * len(real_scripts)


@needs_shared
@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("rm", r"rm\b"),
        ("rm -rf", r"rm(?= [^|;]*-\w*r)(?= [^|;]*-\w*f)"),
        ("chmod 777", r"chmod [^|;]*\b777"),
        ("chown -R", r"chown [^|;]*-\w*R"),
        ("kill -9", r"kill -9"),
        ("find -delete", r"find .* -delete"),
        ("git push --force", r"git push.* --force"),
    ],
)
def test_a_pattern_fires_on_no_real_command_that_does_not_run_it(real_scripts, pattern, words):
    # A second opinion without the parser: the words stand where a command can begin.
    start = r"^|[|;&(`{]|\b(?:do|then|sudo|time|nice|nohup)\b|-(?:exec|ok)(?:dir)?\b|sh -c ."
    runner = r"\b(?:xargs|parallel|ssh)\b(?:(?!echo)[^|])*"
    runs = re.compile(rf"""(?:{start}|{runner})\s*["'\\]?(?:[\w/]*/)?{words}""")
    command = CommandPattern(pattern)
    fired = [line for line, script in real_scripts if script.is_parsed and command.fires_on(script)]
    assert [line for line in fired if not runs.search(line)] == []


def test_appending_is_an_edit():
    edits = read_script("echo > a; echo >> a; echo | tee a; echo | tee -a a").edits
    assert [edit.kind for edit in edits] == ["write", "edit", "write", "edit"]


@pytest.mark.parametrize(
    ("words", "argv"),
    [
        (r"$'\0101'", ["\b1"]),
        ('$(echo "a b")', ["a", "b"]),
        ("$(echo a)' b'", ["a b"]),
        ("a$(echo ' b')", ["a", "b"]),
        (r'<<<\;"$(echo a)"\b c', ["c"]),
    ],
)
def test_words_are_those_that_bash_makes(words, argv):
    assert list(read_script(f"run {words}").commands[-1].argv) == ["run", *argv]


def test_a_keyword_behind_time_hides_no_command():
    assert CommandPattern("rm").fires_on(read_script("time ! rm a"))


def test_a_continued_line_does_not_end_a_here_document():
    (edit,) = read_script("cat <<E >out\na\\\nE\nb\nE\n").edits
    assert edit.added == "aE\nb\n"
