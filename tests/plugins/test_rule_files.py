"""Reading rule files: as people write them, and with errors that name file and line."""

import pytest

from streamhooks import Client, ConfigError
from streamhooks_rules import Rule
from streamhooks_rules.loading import load_rules
from tests.support.rules import rule
from tests.support.shared import needs_ast_grep


@pytest.mark.parametrize(
    ("front", "patterns"),
    [
        (r"condition: '\bprint\('", [r"\bprint\("]),
        (r"condition: \bprint\(  # why", [r"\bprint\("]),
        (r'condition: "\d+"', [r"\d+"]),
        (r'condition: "\bfoo"', [r"\bfoo"]),
        (r'condition: "\\bfoo\\n\""', [r'\bfoo\n"']),
        (r'condition: "C:\\Users\w\""', [r'C:\\Users\w"']),
        ("condition: a{1,3}, b", ["a{1,3}, b"]),
        ("condition: key: value", ["key: value"]),
        ("condition: [a-z]+@[a-z]", ["[a-z]+@[a-z]"]),
        ("condition: [0-9a-f_]", ["[0-9a-f_]"]),
        ("condition: [$%]", ["[$%]"]),
        ("condition: [good-bye]", ["good-bye"]),
        ("condition: no", ["no"]),
        ("condition:\t'it''s'", ["it's"]),
        ("condition:foo", ["foo"]),
        ("Condition : foo", ["foo"]),
        ("ttsr-trigger: foo", ["foo"]),
        (r"""condition: ['a,b', "\bc"]""", ["a,b", r"\bc"]),
        ("condition: [\n  'a',  # it's one\n  'b',\n]", ["a", "b"]),
        ("condition:\n\t- a: b\n\t# c\n\n\t- '#d'", ["a: b", "#d"]),
        ("condition:\n- a\n- b\nname: x", ["a", "b"]),
        ("condition:\n  - [A-Z]\n  - b", ["[A-Z]", "b"]),
        ("condition: |\n  (?x) a\n  b", ["(?x) a\nb"]),
        ("  condition: a\n  agents: [x]\n  alwaysApply: true", ["a"]),
        (r"condition: (?<q>a)[^]\k<q>(?<!b)[(?<x>]", [r"(?P<q>a)[\s\S](?P=q)(?<!b)[(?<x>]"]),
        ("condition: ['https?://', 'rm -rf /.*']", ["https?://", "rm -rf /.*"]),
    ],
)
def test_conditions_as_people_write_them(front, patterns):
    assert list(rule(front).patterns) == patterns


@pytest.mark.parametrize(
    "front",
    [
        "scope: thinking, tool:Bash",
        'scope: "thinking","bash"',
        "scope: [Reasoning, 'toolcall:bash']",
        "scope:\n  - thinking\n  - tool: bash",
    ],
)
def test_scopes(front):
    scope = rule(f"condition: a\n{front}").scope
    assert (scope.channels, scope.tools) == ({"reasoning"}, {"bash"})


@pytest.mark.parametrize("key", ["maxRetries", "max-retries", "max_retries"])
def test_key_styles(key):
    assert rule(f"condition: a\n{key}: 2").retry.max_retries == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(tmp_path, encoding, line_end):
    def save(name, text):
        (tmp_path / name).write_bytes(text.replace("\n", line_end).encode(encoding))

    save("r.MD", "\n--- \ndescription: Note: be kind\nwords: list.txt\n---\n\nOne.\n---\nTwo.\n")
    save("list.txt", "# drinks\n caf\u00e9 \n\n")
    (loaded,) = load_rules([tmp_path])
    assert (loaded.name, loaded.description) == ("r", "Note: be kind")
    assert loaded.retry.message == "One.\n---\nTwo."
    assert loaded.patterns == rule("words: [caf\u00e9]").patterns


@pytest.mark.parametrize(
    ("front", "line", "cause"),
    [
        ("condition:\n  - a\n  - (b", 4, "not a valid regular expression"),
        ("condition: a*", 2, "empty string"),
        ("condition: #tag", 2, "is empty"),
        ("condition: 'a", 2, "cannot read"),
        ("condition: [a{1,2}, b]", 2, "cannot read"),
        ("condition: \u201ca\u201d", 2, "curly quotes"),
        ("conditon: a", 2, "did you mean 'condition'"),
        ("condition: a\nscopes: text", 3, "did you mean 'scope'"),
        ("condition: a\nregex: b", 3, "did you mean 'condition'"),
        ("condition: a\ncondition: b", 3, "twice"),
        ("condition: a\n  action: stop", 2, "indented"),
        ("condition: a\naction: block", 3, "one of retry"),
        ("condition: a\naction: [stop, warn]", 3, "one value"),
        ("condition: a\ncontext: drop", 3, "one of discard"),
        ("condition: a\nmaxRetries: -1", 3, "whole number"),
        ("condition: a\nreplacement: x", 3, "no effect"),
        ("condition: a\nscope: txt", 3, "did you mean text"),
        ("condition: a\nscope: text thinking", 3, "no scope"),
        ("condition: a\nscope: []", 3, "never fire"),
        ("condition a", 2, "key: value"),
        ("words: missing.txt", 2, "No such file"),
        ("words: a, b", 2, r"as \[a, b\]"),
        ("words:\n  a\n  b", 2, "begin each line"),
        ("condition:\n  a\n  b", 2, "begin each line"),
        ("condition: /a/i", 2, r"as \(\?i\)"),
        ("condition: a\nscope: prose", 3, "unknown scope"),
        ("pattern: a\naction: stop", 2, "no condition"),
        ("words: []", 2, "empty"),
        ("condition: a\nglobs: '!'", 3, "empty"),
        ("condition: a\nglobs: *.{py", 3, "unclosed brace"),
        ("condition: a\nglobs: *.py\nscope: text", 3, "scope has no tool"),
        ("condition: a\nscope: text(*.py)", 3, "only a tool"),
        ("condition: a\ninterruptMode: sometimes", 3, "one of always"),
        ("condition: a\nshadow: maybe", 3, "one of true"),
        ("question:", 2, "empty"),
        pytest.param(
            "astCondition:\n  - f($A)\n  - a; b; c\nglobs: *.ts",
            4,
            "cannot read",
            marks=needs_ast_grep,
        ),
        pytest.param(
            "astCondition: f($A)\nglobs: *.sql", 2, "only files that end in", marks=needs_ast_grep
        ),
        pytest.param("astCondition: f($A", 2, "cannot read", marks=needs_ast_grep),
        ("astCondition: f($A)\nscope: text", 2, "scope has no tool"),
        ("condition: a\nexamples: [a]", 3, "keys of its own"),
        ("condition: a\nexamples:\n  matches: [a]", 4, "match and clean"),
    ],
)
def test_errors(front, line, cause):
    with pytest.raises(ConfigError, match=f"^r:{line}: .*{cause}"):
        rule(front)


@pytest.mark.parametrize(
    "text",
    ["condition: a\n---\nFix.", "---\ncondition: a\nFix.", "# Title\n---\ncondition: a\n---"],
)
def test_front_matter_out_of_place_is_an_error(text):
    with pytest.raises(ConfigError, match="between two lines of ---"):
        Rule.from_text(text)


def test_a_folder_skips_what_is_no_rule(tmp_path):
    (tmp_path / "README.md").write_text("Rules look like:\n```\ncondition: a\n```")
    (tmp_path / "notes.md").write_text("---\nJust prose, between two rules.\n---")
    (tmp_path / "cursor.mdc").write_text(
        "---\nglobs: *.py\nalwaysApply: true\ntags: x\n---\nBe kind."
    )
    with pytest.raises(ConfigError, match="no rule here"):
        Client(rules=tmp_path)
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/r.mdc").write_text("---\ncondition: a\n---")
    assert [each.name for each in load_rules([tmp_path, tmp_path / "deep"])] == ["r"]


def test_a_missing_path_is_an_error(tmp_path):
    with pytest.raises(ConfigError, match="nowhere: No such file"):
        Client(rules=tmp_path / "nowhere")


def test_words_in_a_block_and_a_replacement_of_hashes():
    loaded = rule("words: |\n  a\n  b\naction: redact\nreplacement: ####")
    assert (loaded.patterns, loaded.replacement) == (rule("words: [a, b]").patterns, "####")


@pytest.mark.parametrize(
    "front",
    [
        "globs: *.py, src/**/*.{a,b}",
        "globs: *.py,src/**/*.{a, b}  # why",
        "globs: [*.py, src/**/*.{a,b}]",
        'globs: ["*.py", "./src/**/*.{a,b}"]',
        'globs: "*.py, src/**/*.{a,b}"',
        "globs: [\n  *.py,\n  src/**/*.{a,b}\n]",
        "globs:\n  - *.py\n  - src\\**\\*.{a,b}",
    ],
)
def test_globs_as_people_write_them(front):
    assert rule(f"condition: a\n{front}").globs.sources == ["*.py", "src/**/*.{a,b}"]


@pytest.mark.parametrize(
    "front",
    [
        "examples:\n  match: ['a, b', \"it's\"]\n  clean: c",
        "examples:\n\tmatch:\n\t- a, b\n\t- it's\n\tclean:\n\t\t- |\n\t\t\tc",
        "examples: {match: ['a, b', \"it's\"], clean: c}",
    ],
)
def test_examples_as_people_write_them(front):
    loaded = rule(f"condition: a\n{front}")
    assert [line.text for line in loaded.must_match] == ["a, b", "it's"]
    assert [line.text for line in loaded.must_pass] == ["c"]


@pytest.mark.parametrize(
    ("front", "warning"),
    [
        ("words: [a]\nscope: tool_result(read_file)", "without brackets"),
        ("command: git push\nscope: tool_result", "screens nothing"),
        ("condition: '.*'\nscope: input", "screens nothing"),
    ],
)
def test_a_rule_that_only_seems_to_screen_loads_with_a_warning(front, warning):
    assert [warning in line.text for line in rule(front).warnings] == [True]


def test_other_tools_keys_and_empty_globs_load():
    loaded = rule("condition: a\nglobs:\nowner:\n  team: x")
    assert (loaded.globs, loaded.warnings) == (None, ((4, "unknown key 'owner' has no effect"),))


def test_an_ast_condition_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setattr("streamhooks_rules.syntax_trees.find_spec", lambda name: None)
    with pytest.raises(ConfigError, match=r"r:2: .*'ast' extra"):
        rule("astCondition: f($A)")
