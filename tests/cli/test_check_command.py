import pytest

from streamhooks.matching import can_hold_without_bound
from tests.support.chat import says
from tests.support.command import assert_one_line, streamhooks
from tests.support.shared import needs_ast_grep

pytestmark = pytest.mark.slow


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(**fronts):
        for name, front in fronts.items():
            (tmp_path / f"{name}.md").write_text(f"---\n{front}\n---\nFix.")

    return write


@needs_ast_grep
def test_sound_rules_with_examples_of_every_kind(files):
    files(
        prose="condition: \\bprint\\(\nexamples:\n  match: [print(1)]\n  clean: [blueprint(1)]",
        thought="words: guess\nscope: thinking\naction: redact\nexamples:\n  match: I guess",
        gated="condition: TODO\nscope: write(*.c), edit(src/*.py)\nexamples:\n  match: a TODO\n"
        """  clean: '{"path": "a.txt", "new": "TODO"}'""",
        json="condition: '\"force\":true'\nexamples:\n  match: '{\"force\": true}'",
        glob="condition: *.lock\nexamples:\n  match: a/uv.lock\n  clean: lock.py",
        tree="astCondition: f($A)\nglobs: *.py\nexamples:\n  match: f(a)\n  clean: '# f(a)'",
        off="condition: a\nenabled: false",
        README="title: Rules",
    )
    assert streamhooks("check", "-r", ".", "--strict") == (
        0,
        "README.md: skipped: it has no trigger\noff.md: skipped: it is not enabled\n"
        "6 rules and 10 examples: 0 errors, 0 failed, 0 warnings\n",
        "",
    )


def test_every_error_is_listed_with_file_and_line(files):
    files(a="condition: (", b="words: x\naction: \x1b[2J", c="question: Rude?", d="condition: d")
    code, out, _ = streamhooks("check", "-r", ".", "-r", "nowhere")
    places = [line.partition(": error: ")[0] for line in out.splitlines()[:-1]]
    assert (code, places, "\x1b" in out) == (2, ["a.md:2", "b.md:3", "c.md:2", "nowhere"], False)


def test_examples_that_fail(files):
    files(a="condition: cat\nexamples:\n  match:\n  - cat\n  - dog\n  clean: bobcat")
    code, out, _ = streamhooks("check", "-r", "a.md")
    assert (code, out.splitlines()[:2]) == (
        1,
        [
            "a.md:6: failed: the example 'dog' does not match",
            "a.md:7: failed: the example 'bobcat' matches, but is listed as clean",
        ],
    )


def test_warnings_fail_only_if_strict(files):
    files(a="condition:\n- a+\n- BEGIN.*END", b="condition: BEGIN.*END\naction: warn")
    code, out, _ = streamhooks("check", "-r", ".")
    assert (code, out.count("warning:")) == (0, 1)
    assert out.startswith("a.md:4: warning: this pattern can hold text back without bound")
    assert streamhooks("check", "-r", ".", "--strict")[0] == 1


@pytest.mark.parametrize(
    ("pattern", "unbounded"),
    [
        *(
            (p, True)
            for p in [r"a[\s\S]*b", r"\w+@", "a(?=.*b)", "(?:ab)+c", "a.{0,5000}b", "中+x"]
        ),
        *((p, False) for p in ["a.{0,200}b", r"a\s+b", r"key-\w+", r"a\w*x?", "a|b+", "(?<=a)b"]),
    ],
)
def test_which_patterns_hold_without_bound(pattern, unbounded):
    assert can_hold_without_bound(pattern) == unbounded


def test_counts_in_text_recordings_and_bodies(files, server, tmp_path):
    files(
        cat="words: cat",
        code="condition: eval\nscope: edit(*.c), write(*.py)",
        mild="words: dog\naction: warn",
    )
    (tmp_path / "a.txt").write_text("cat eval cat")
    (tmp_path / "b.py").write_text("eval")
    (tmp_path / "c.txt").write_text("dog")
    (tmp_path / "body").write_bytes(b"".join(says("c", "at").chunks))
    server.play(says("dog ca", "t "), says("dog"))
    run = ["run", "Hi", "-m", "openai-chat:m", "--base-url", server.url]
    streamhooks(*run, "-r", ".", "--record", "saved")

    def counts(*arguments):
        code, out, _ = streamhooks("check", "-r", ".", *arguments)
        return code, [" ".join(line.split()) for line in out.splitlines()[2:]]

    assert counts("a.txt", "b.py", "saved") == (
        3,
        ["3 cat a.txt (2), saved (1)", "1 code b.py (1)", "2 mild saved (2)"],
    )
    assert counts("c.txt") == (0, ["0 cat", "0 code", "1 mild c.txt (1)"])
    assert counts("body", "--wire", "openai-chat")[1][0] == "1 cat body (1)"
    assert streamhooks("check", "-r", ".", "missing.txt")[0] == 2


def test_text_from_a_pipe(files):
    files(cat="words: cat")
    assert streamhooks("check", "-r", ".", "/dev/stdin", input=b"a cat")[0] == 3


def test_rules_and_the_judge_come_from_the_config(files, server, tmp_path):
    assert_one_line(streamhooks("check"), 2, "no rules were given")
    files(rude="question: Rude?\nexamples:\n  match: Go away\n  clean: Welcome")
    (tmp_path / "streamhooks.toml").write_text(
        "[plugins.rules]\nrules = 'rude.md'\n"
        f"judge_model = 'openai-chat:m'\njudge_base_url = '{server.url}'"
    )
    server.play(says("yes"), says("no"))
    assert (streamhooks("check")[0], len(server.requests)) == (0, 2)


def test_new_refuses_bad_names_and_overwrites_nothing(files, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes").write_text("keep")
    for name, cause in [("mine", "not an empty"), ("1st", "cannot name"), ("pii", "installed")]:
        assert_one_line(streamhooks("new", name), 2, cause)
    assert [path.name for path in tmp_path.rglob("*")] == ["mine", "notes"]


def test_a_bare_scope_that_is_no_known_tool_is_warned_of(files):
    files(
        a="words: x\nscope: prompt",
        b="words: x\nscope:\n  - text\n  - User\n  - lookup_order(*.py)",
        c="words: x\nscope: input, tool_result, tool:prompt, Bash, write_file(*.py), read, tool",
    )
    code, out, _ = streamhooks("check", "-r", ".", "--strict")
    taken = "is taken for the name of a tool;"
    hint = f"{taken} did you mean input? For a tool, write"
    assert (code, out.splitlines()[:-1]) == (
        1,
        [
            f"a.md:3: warning: scope 'prompt' {hint} tool:prompt",
            f"b.md:5: warning: scope 'user' {hint} tool:user",
            f"b.md:6: warning: scope 'lookup_order' {taken} if it is one, write tool:lookup_order",
        ],
    )


def test_the_names_in_the_setting_shadow_are_checked(files, tmp_path):
    files(rivals="words: Acme", other="words: x")
    (tmp_path / "reply.txt").write_text("Acme")
    (tmp_path / "streamhooks.toml").write_text('[plugins.rules]\nshadow = ["rivals"]')
    assert streamhooks("check", "-r", ".", "reply.txt")[0] == 0
    (tmp_path / "streamhooks.toml").write_text('[plugins.rules]\nshadow = ["rival"]')
    code, out, _ = streamhooks("check", "-r", ".")
    assert (code, "did you mean 'rivals'?" in out) == (2, True)


@pytest.mark.parametrize("place", ["input", "tool_result"])
def test_rules_for_what_goes_in_are_tried_there(files, tmp_path, place):
    files(
        # In a call, `"a": "b"` would lose its space, and a path would be no text.
        spaced=f'condition: \'"a": "b\'\nscope: {place}\nexamples:\n'
        """  match: '{"path": "x", "a": "b"}'\n  clean: '{"a":"b"}'""",
        marked=f"words: Acme Corp\nscope: {place}\nexamples:\n  match: '**Acme** Corp'",
        both=f"words: [test, check]\nscope: text, {place}\nexamples:\n  clean: fine",
        calls=f"condition: '\"force\":true'\nscope: {place}, tool:push\nexamples:\n"
        """  match: '{"force": true}'""",
    )
    code, out, _ = streamhooks("check", "-r", ".", "--strict")
    assert (code, out) == (0, "4 rules and 5 examples: 0 errors, 0 failed, 0 warnings\n")
    (tmp_path / "page.txt").write_text("**Acme** Corp. " * 400)
    code, out, _ = streamhooks("check", "-r", ".", "page.txt")
    assert (code, "400  marked" in out, "0  both" in out) == (3, True, True)
