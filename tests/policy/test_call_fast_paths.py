"""However a call is cut, reading it without pieces gives what reading it with pieces does."""

import json
import random

import pytest

from fuzz.fast_paths import counted, switched_off
from streamhooks._util.text_buffer import TextBuffer
from streamhooks.hooks.arguments import Delta, Passage, ToolInfo
from streamhooks.matching import Matcher
from streamhooks.matching.json_escapes import decoded_piece
from streamhooks.matching.json_reader import JsonReader
from streamhooks.policy import CallScan, scan_passage
from tests.support.runs import every_cut

WITHIN_STRING, WITHIN_LINE = "JsonReader.read_within_string", "PatchReader.pass_within_line"
MATCHER = Matcher([r"key\d+", r"a\s+b", r"\w{0,5}?\u4e2d\u6587", r'\\[^b]*"', "\U0001f600."])
WORDS = [
    "a",
    "b",
    " ",
    "\n",
    "key",
    "1",
    '"',
    "\\",
    "\u4e2d",
    "\u6587",
    "\U0001f600",
    "\ud83d",
    "@@",
]
FLAWS = ["\\", r"\q", r"\u12", r"\u+123", r"\uDE00", '"', "\n"]


def random_call(chance):
    def text():
        return "".join(chance.choices(WORDS, k=chance.randrange(16)))

    lines = (sign + text().replace("\n", " ") for sign in chance.choices("++- ", k=5))
    patch = "*** Begin Patch\n*** Update File: a.py\n" + "\n".join(lines)
    members = [
        ("path", "a.py"),
        ("content", text()),
        ("old_string", text()),
        ("patch", patch),
        ("command", chance.choice([text(), ["echo", text(), text()]])),
        ("edits", [{"new_string": text()}]),
    ]
    call = json.dumps(dict(chance.sample(members, 3)), ensure_ascii=chance.random() < 0.8)
    if chance.random() < 0.3:
        place = chance.randrange(len(call))
        call = call[:place] + chance.choice(FLAWS) + call[place:]
    size = chance.choice([1, 3, 4, 7, 20])
    return [call[start : start + size] for start in range(0, len(call), size)]


def described(matches):
    return [(m.pattern, m.start, m.end, hasattr(m, "part") and m.part.role) for m in matches]


def trace(fragments):
    """All that a Guard's scan, the scan of a rule and `Delta.strings` say after each fragment."""
    buffer = TextBuffer()
    passage = Passage("tool_input", buffer, tool=ToolInfo("call", "edit"))
    first = Delta(passage, "", 0, 0)
    call = CallScan(first, holds_code=False)
    scans = [scan_passage(MATCHER, first), call.scan(MATCHER, lambda part: part.role != "markup")]
    steps = []
    for fragment in fragments:
        delta = Delta(passage, fragment, buffer.length, 0)
        buffer.append(fragment)
        steps.append((delta.strings, len(call.feed(fragment)), call.safe))
        steps += [(described(s.feed(fragment)), s.safe, described(s.unfinished)) for s in scans]
    call.finish()
    steps += [described(scan.finish()) for scan in scans]
    return steps, [part.texts for part in call.parts], list(call.patches)


@pytest.mark.parametrize("path", [WITHIN_STRING, WITHIN_LINE])
def test_random_calls(path):
    calls = [random_call(random.Random(seed)) for seed in range(150)]
    with counted() as taken:
        quick = [trace(fragments) for fragments in calls]
    with switched_off(path):
        assert quick == [trace(fragments) for fragments in calls]
    assert taken[path] > 500


@pytest.mark.parametrize("seed", range(5))
def test_a_long_piece_maps_each_character_to_its_spelling(seed):
    meanings = {
        "x": "x",
        '"': '"',
        r"\"": '"',
        "\\\\": "\\",
        r"\n": "\n",
        r"\u4e2d": "\u4e2d",
        r"\ud83d\ude00": "\U0001f600",
        r"\ud83d": "\ud83d",
    }
    chance = random.Random(seed)
    spellings = chance.choices(list(meanings), k=1000)
    if seed % 2:  # a backslash that begins no escape stands for itself
        spellings[500:500] = ["\\", "x"]
    piece = decoded_piece((), "".join(spellings), 7, final=True)
    assert piece.text == "".join(meanings.get(each, each) for each in spellings)
    for offset in chance.sample(range(len(spellings)), len(spellings)):
        assert (
            piece.raw[piece.raw_start(offset) - 7 : piece.raw_end(offset + 1) - 7]
            == (spellings[offset])
        )


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("[12ab]", "12ab]"),
        ('{"a":-exec', "-exec"),
        ('[12,-1e5,"a"]', "a"),
        (f"[{'1' * 64}ab", f"{'1' * 64}ab"),
        (f"[{'1' * 70}ab", "ab"),
        (f"[{'1' * 70},1ab", "1ab"),
    ],
)
def test_a_word_that_begins_like_a_number_is_read_alike_at_any_cut(text, read):
    for fragments in every_cut(text):
        reader = JsonReader()
        assert "".join(piece.text for each in fragments for piece in reader.feed(each)) == read
