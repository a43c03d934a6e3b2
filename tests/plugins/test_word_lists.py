"""Word files, as people and spreadsheets save them."""

import pytest

from streamhooks import ConfigError
from streamhooks_rules.loading import load_rules
from tests.support.rules import rule


def load(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    (folder / "r.md").write_text(f"---\nwords: {name}\n---\n")
    (loaded,) = load_rules([folder])
    return loaded


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("w.csv", 'word,reason\nKestrel,codename\n"Acme, Inc.",rival\n'),
        ("w.CSV", "id;Banned Terms\n1;Kestrel\n;\n2;Acme, Inc.\n3\n"),
        ("w.csv", 'Our list,,\n\nid, phrase, why\n1, Kestrel, a\n2, "Acme, Inc.", b\n'),
        ("w.csv", 'word,note\nKestrel\nword,note\n"Acme, Inc."\n'),
        ("w.csv", 'sep=,\nWord\nKestrel\n"Acme, Inc."\n'),
        ("w.csv", 'Our list\n\nWord\nKestrel\n"Acme, Inc."\n'),
        ("w.csv", 'Kestrel,,\n"Acme, Inc.",,\n'),
        ("w.csv", "# one on each line\nKestrel\nAcme, Inc.\n"),
        ("w.tsv", "term\twhy\nKestrel\ta, b\nAcme, Inc.\tc\n"),
        ("w.txt", "term\twhy\nKestrel\ta\nAcme, Inc.\tc\n"),
        ("w.md", "| Term | Why |\n|---|:---|\n| Kestrel | a |\n| Acme, Inc. | b |\n"),
        ("w.txt", "\tKestrel\n\tAcme, Inc.\n"),
    ],
)
def test_the_words_are_those_of_a_clean_list(tmp_path, name, text):
    assert load(tmp_path, name, text).patterns == rule("words: [Kestrel, 'Acme, Inc.']").patterns


@pytest.mark.parametrize(
    "words",
    [
        ["word", "term"],
        ["Smith, John", "Doe, Jane"],
        ["1,000", "2,500"],
        ['"a', "b"],
        ["a|b", "c"],
        ["|sh", "|bash"],
        ["exit;", ";drop"],
    ],
)
def test_the_lines_of_a_text_file_are_taken_as_they_are(tmp_path, words):
    assert load(tmp_path, "w.txt", "\n".join(words)).patterns == rule(f"words: {words}").patterns


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("w.csv", "Kestrel,codename\nOsprey,codename\n", "w.csv:1: .* heading 'word'"),
        ("w.csv", "Kestrel,Osprey,Falcon", "several columns"),
        ("w.csv", "Avoid,Preferred term\nKestrel,bird\n", "several columns"),
        ("w.txt", "Kestrel\ta\nOsprey\tb\n", "several columns"),
        ("w.csv", "Kestrel,word\nAcme Corp,phrase\n", "several columns"),
        ("w.csv", "word,term\na,b\n", "keep one"),
        ("w.csv", 'word,why\n"Osprey,a\nFalcon,b\n', "w.csv:2: .*quotes"),
        ("w.csv", "word,reason\n", "empty"),
        ("w.xlsx", "PK", "save its sheet as CSV"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, name, text, cause):
    with pytest.raises(ConfigError, match=f"r.md:2: .*{cause}"):
        load(tmp_path, name, text)


@pytest.mark.parametrize(
    ("name", "words", "line"),
    [
        ("w.txt", ["1,4-dioxane", "2,4-D", "benzene"], 1),
        ("w.txt", ["curl|sh", "wget|sh"], 1),
        ("w.csv", ["Smith, John", "Doe, Jane"], 1),
        ("w.csv", ["Kestrel", "Falcon", "1,4-dioxane"], 3),
        ("w.csv", ["Kestrel", '"Osprey', "Falcon"], 2),
    ],
)
def test_what_may_be_a_list_is_enforced_with_a_warning(tmp_path, caplog, name, words, line):
    loaded = load(tmp_path, name, "\n".join(words))
    assert loaded.patterns == rule(f"words: {words}").patterns
    (warning,) = loaded.warnings
    assert f"{name}:{line}: " in warning.text
    assert caplog.messages == [warning.text]
