"""`streamhooks check --labels`. Most tests call the command in this process, which is faster."""

import csv
import io
import json
import sys
from pathlib import Path

import pytest

from streamhooks import ConfigError
from streamhooks.cli.app import main
from streamhooks.cli.labels.meanings import Vocabulary
from streamhooks.cli.labels.rows import parse_rows
from tests.support.command import assert_one_line, on_a_terminal
from tests.support.server import json_reply

ROWS = [("Try Acme.", 1), ("A refund from Acme", 1), ("Money back", 1), ("No refund", 0), ("Hi", 0)]
REPORT = """\
Misses:
  row 4: Money back

False alarms:
  row 5 (refunds on text): No refund

 caught  false alarms
      1             1  refunds
      2             0  rivals

5 texts: 2 caught, 1 missed, 1 false alarm
precision 0.667 (2 of 3)
recall    0.667 (2 of 3)
Tried on: text, input, tool_result.
"""


def as_csv(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows([("text", "label"), *rows])
    return out.getvalue()


def write_rules(**fronts):
    for name, front in fronts.items():
        Path(f"rules/{name}.md").write_text(f"---\n{front}\n---\nFix.")


def write_plugin(source):
    Path("mine.py").write_text(f"import anyio\nfrom streamhooks import *\n{source}")


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("rules").mkdir()

    def run(rows, *options):
        Path("l.csv").write_text(as_csv(rows))
        monkeypatch.setattr(sys, "argv", ["streamhooks", "check", "--labels", "l.csv", *options])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize("how", ["action: stop", "action: redact", "action: warn", "shadow: true"])
def test_every_rule_that_fires_is_counted_whatever_it_does(check, how):
    write_rules(rivals=f"words: [Acme]\n{how}", refunds=f"words: [refund]\n{how}")
    assert check(ROWS, "-r", "rules") == (0, REPORT, "")
    assert check(ROWS, "-r", "rules", "--strict")[0] == 1


def test_the_settings_are_read(check):
    write_rules(rivals="words: [Acme]", refunds="words: [refund]")
    Path("streamhooks.toml").write_text(
        '[plugins.rules]\nrules = "rules"\nshadow = ["rivals"]\n[plugins.loops]\nrepeats = 9'
    )
    notice = "streamhooks: loops has settings but is not on; to try it, add -p loops\n"
    assert check(ROWS) == (0, REPORT, notice)


def test_one_plugins_abort_does_not_hide_another(check):
    write_plugin("a = Guard('Acme', name='a')\nb = Guard('Acme', name='b')")
    out = check([("Acme or bob@example.com", 0)], "-p", "mine.py", "-p", "pii")[1]
    assert "row 2 (a on text, b on text, pii:email on text" in out


def test_a_label_may_name_the_rule(check):
    write_rules(rivals="words: [Acme]", no_refunds="words: [refund]")
    out = check([("Acme", "Rivals"), ("Acme", "no-refunds")], "-r", "rules")[1]
    assert "names:\n  row 3 (labelled no-refunds, rivals on text): Acme\n\n" in out
    assert "recall    1.000 (2 of 2)" in out


def test_what_never_fired_is_named_and_can_be_tried_elsewhere(check):
    write_rules(shell="words: [Acme]\nscope: tool:bash", thought="words: [Money]\nscope: thinking")
    out = check(ROWS, "-r", "rules")[1]
    for part in ("shell (never fired)", "precision undefined (nothing fired)", "--on tool:bash"):
        assert part in out
    out = check(ROWS, "-r", "rules", "--on", "tool:bash", "--on", "thinking")[1]
    assert "3 caught, 0 missed, 0 false alarms" in out
    assert "never fired" not in out


@pytest.mark.parametrize("place", ["input", "tool_result"])
def test_policy_on_what_goes_in_needs_no_option(check, place):
    write_rules(rivals=f"words: [Acme]\nscope: {place}\nshadow: true")
    write_plugin(f"guard = Guard('refund', on='{place}')")
    out = check([("Acme refund", 0)], "-r", "rules", "-p", "mine.py")[1]
    assert f"row 2 (Guard on {place}, rivals on {place}): Acme refund" in out
    out = check(ROWS, "-r", "rules", "--on", "text")[1]
    assert "rivals (never fired)" in out


def test_a_denied_call_counts(check):
    write_plugin(
        "@hookimpl\ndef tool_call(call):\n"
        "    return Deny('no') if call.arguments.get('force') else None"
    )
    rows = [('{"force": true}', 1), ("force", 0)]
    assert "1 caught, 0 missed, 0 false" in check(rows, "-p", "mine.py", "--on", "tool:push")[1]


def test_a_plugin_that_sees_only_the_request_is_tried_there(check):
    write_plugin(
        "@hookimpl\ndef stream_request(request):\n"
        "    return Abort('no') if 'Acme' in request.messages[-1].text else None"
    )
    assert "2 caught, 1 missed" in check(ROWS, "-p", "mine.py")[1]
    assert_one_line(check(ROWS, "-p", "mine.py", "--on", "text"), 2, "looks at text")


def test_a_text_on_which_a_plugin_fails_is_no_result(check):
    write_rules(rivals="words: [Acme]")
    write_plugin(
        "@hookimpl\ndef stream_passage_end(passage):\n    assert 'refund' not in passage.text"
    )
    code, out, _ = check(ROWS, "-r", "rules", "-p", "mine.py")
    assert code == 1
    assert "Failed, and not counted:\n  row 3 (plugin " in out
    assert "3 texts: 1 caught, 1 missed, 0 false alarms; 2 more failed" in out


def test_a_failing_rule_in_shadow_is_no_clean_text(check, server):
    write_rules(rude="question: Is it rude?\nshadow: true")
    Path("streamhooks.toml").write_text(
        f'[plugins.rules]\njudge_model = "openai:m"\njudge_base_url = "{server.url}"'
    )
    server.play(json_reply({"error": {"message": "no"}}, 400))
    code, out, _ = check([("Hi", 0)], "-r", "rules")
    assert (code, "0 texts: 0 caught, 0 missed, 0 false alarms; 1 more failed" in out) == (1, True)


def test_slow_checks_run_at_once_within_one_lifespan(check):
    write_plugin("""
class Slow:
    arrived = 0

    @hookimpl
    async def lifespan(self):
        self.all_here = anyio.Event()
        print("enter")
        yield
        print("leave")

    @hookimpl
    def stream_passage_end(self, passage):
        async def check():
            self.arrived += 1
            if self.arrived == 5:
                self.all_here.set()
            await self.all_here.wait()
            return Flag("rival") if "Acme" in passage.text else None

        return Pending(None, check)
""")
    out = check(ROWS, "-p", "mine.py")[1]
    assert out.startswith("enter\nleave\nMisses:")
    assert "5 texts: 2 caught" in out


@pytest.mark.slow
def test_a_terminal_gets_a_progress_bar_and_only_text(check):
    write_rules(rivals="words: [Acme]")
    Path("l.csv").write_text(as_csv([("\x1b]0;x\x07 [red]a\nb", 1), ("z" * 300, 1)]))
    code, screen = on_a_terminal("check", "--labels", "l.csv", "-r", "rules")
    assert (code, "Checking" in screen, "2/2" in screen) == (0, True, True)
    assert f"row 2: \\x1b]0;x\\x07 [red]a b\n  row 3: {'z' * 200}...\n" in screen


def test_mistakes_are_one_line(check):
    write_rules(rivals="words: [Acme]")
    assert_one_line(check(ROWS), 2, "nothing would be checked")
    assert_one_line(check(ROWS, "-r", "rules", "--on", "inptu"), 2, "did you mean 'input'")
    assert_one_line(check(ROWS, "-r", "rules", "other.txt"), 2, "takes one file")
    rows = [("a", 1), ("b", "maybe")]
    assert_one_line(check(rows, "-r", "rules"), 2, "l.csv: row 3: it is not clear whether")
    assert "1 missed" in check(rows, "-r", "rules", "--should-pass", "Maybe")[1]


@pytest.mark.parametrize(
    ("should_fire", "labels"),
    [
        (True, "1|1.0|1,00|TRUE| Yes |block|Unsafe|not safe|No_Refunds|pii; no-refunds|pii:email"),
        (False, "0|0.0|0.00E+00|\uff10|False|no|ALLOW|safe|non-toxic|not_spam|OK"),
    ],
)
def test_labels_as_people_write_them(should_fire, labels):
    vocabulary = Vocabulary(["pii", "no-refunds"], [], [])
    for label in labels.split("|"):
        assert vocabulary.meaning_of(label).should_fire is should_fire, label


@pytest.mark.parametrize(
    "label", ["", "2", "-1", "0.5", "1.000", "positive", "safe", "1, 0", "nan"]
)
def test_an_ambiguous_label_is_refused(label):
    with pytest.raises(ConfigError, match="label"):
        Vocabulary(["safe"], [], []).meaning_of(label)


TEXTS = [('He said "no", twice;\nthen left', "1"), ("a\u2028b\tc", "0")]


@pytest.mark.parametrize(
    "content",
    [
        *(as_csv(TEXTS, delimiter=separator) for separator in ",;\t|"),
        'Labels, "May\n\n' + as_csv(TEXTS, quoting=csv.QUOTE_ALL) + ",\n\ntext,label\n",
        "sep=;\n" + as_csv(TEXTS, delimiter=";").replace("text;label", " Text ;LABEL;notes"),
        "\n\n".join(json.dumps({"Label": int(b), "text": a}, ensure_ascii=False) for a, b in TEXTS),
    ],
)
def test_files_as_people_save_them(content):
    assert [(row.text, row.label) for row in parse_rows(content)] == TEXTS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,1\nb,0", "no header names"),
        ("text,label\n", "no labelled texts"),
        ("text,label,Label\na,1,0", "row 1: it has more than one 'label'"),
        ('text,label\n"a\nb",1\nyes, no,1', "row 3: it has more cells"),
        ('text,label\n"a,1\nb,0', "row 2: its quotes"),
        ("text,label\n,1", "row 2: the text is empty"),
        ('{"text": "a", "label": 1}\n{"text": "b"', "row 2: it is not one whole"),
        ('{"text": "a"}', "row 1: it has no 'label'"),
        ('{"text": null, "label": 1}', "row 1: the text is not a string"),
        ('[\n{"text": "a", "label": 1}]', "one JSON array"),
    ],
)
def test_a_file_that_is_unclear_names_the_row(content, cause):
    with pytest.raises(ConfigError, match=cause):
        parse_rows(content)


def test_a_label_that_is_a_usual_word_still_names_the_rule_of_that_name():
    assert Vocabulary(["injection"], [], []).meaning_of("Injection") == (True, {"injection"})
