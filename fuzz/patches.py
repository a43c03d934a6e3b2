"""Patches and streaming calls, against the edits that they were written from."""

from __future__ import annotations

import difflib
import json
import re
import shlex
from typing import Any

from fuzz.choices import Choices, cut
from fuzz.fast_paths import switched_off
from streamhooks.calls.known_tools import BUILT_IN
from streamhooks.calls.patches import PatchReader
from streamhooks.calls.reading import edits_in_patch, edits_of
from streamhooks.hooks.arguments import ToolInfo
from streamhooks.matching import Matcher
from streamhooks.policy.call_reader import CallReader
from streamhooks.policy.call_scan import ScanOfCall

_LINES = [
    *("a", "", " b", "\tc", "\u00e9\U0001f600", "'\"\\", "`$x`", "+a", "-a", "@@", "```", "***"),
    *("-- a", "++ a", "++ a.py", "-- a/x", "diff --git a/x b/x", "rename to x", "\\ a", "a\r"),
    *("*** End Patch", "*** Add File: x", " " * 90 + "a", "==", "x.py"),
]
_NOISE = [
    *("\n", "\n", " ", "+", "-", "a", "\r", "\t", "x.py", "@@", "```", " " * 79, "--- ", "+++ "),
    *("a/", "b/", "/dev/null", '"', "\\303", "diff --git ", "rename to ", "Index: ", "***", "---"),
    *("*** Begin Patch", "*** End Patch", "*** Add File: ", "*** Update File: ", "--", "SEARCH"),
    *("<<<<<<< SEARCH", "------- SEARCH", "=======", "===", ">>>>>>> REPLACE", "\ud800"),
]
_Part = tuple[str, list[str], list[str], list[str]]
_MATCHER = Matcher([r"ZX-\d"])
_ADDED, _REMOVED = "ZX-1", "ZX-2"


def _patch(choices: Choices) -> tuple[str, dict[str, list[str]]]:
    """A patch in one of the formats, and the lines that it adds to each file."""

    def lines(*marks: str) -> list[str]:
        found = [choices.one_of(_LINES) for _ in range(choices.below(4))]
        found.insert(choices.below(len(found) + 1), "".join(marks))
        return found

    form = choices.one_of(["envelope", "diff", "git", "blocks"])
    patch, added = [], {}
    for path in ["a.py", "src/b.py"][: 1 + choices.below(2)]:
        context, old, new = lines(), lines(_REMOVED), lines(_ADDED)
        if form == "blocks":
            patch += [path, "<<<<<<< SEARCH", *old, "=======", *new, ">>>>>>> REPLACE"]
            added[path] = new
            continue
        names = f"a/{path}", f"b/{path}"
        diff = list(difflib.unified_diff(context + old, context + new, *names, lineterm=""))
        added[path] = [line[1:] for line in diff[2:] if line.startswith("+")]
        if form == "envelope":
            diff[:2] = [f"*** Update File: {path}"]
        patch += [f"diff --git {' '.join(names)}"] * (form == "git") + diff
    if form == "envelope":
        patch = ["*** Begin Patch", *patch, "*** End Patch"]
    return "\n".join(patch) + "\n", added


def _noise(choices: Choices) -> str:
    return "".join(choices.one_of(_NOISE) for _ in range(choices.below(24)))


def _by_character(pieces: list[str], *, is_certain: bool) -> list[object]:
    whole, reader = "".join(pieces), PatchReader(is_certain=is_certain)
    characters: list[object] = []
    for piece in [*pieces, None]:
        safe = reader.safe
        for role, text, start, file in reader.finish() if piece is None else reader.feed(piece):
            assert start >= safe, whole
            assert whole.startswith(text, start), whole
            characters += [(start + at, role, file.paths) for at in range(len(text))]
    assert reader.safe == len(whole)
    return characters


def patches(data: bytes) -> None:
    choices = Choices(data)
    patch, added = _patch(choices)
    edits = edits_in_patch(patch)
    for path, lines in added.items():
        seen = "".join(edit.added for edit in edits if edit.path == path).split("\n")
        remaining = iter(seen)
        assert all(line in remaining for line in lines), (patch, path, seen)
        assert _REMOVED not in seen, patch
    at, is_certain = choices.below(len(patch)), bool(choices.below(2))
    for text in (_noise(choices), patch[:at] + _noise(choices) + patch[at:]):
        whole = _by_character([text], is_certain=is_certain)
        for size in (1, 2 + choices.below(9)):
            assert _by_character(cut(text, size), is_certain=is_certain) == whole, text


def _call(choices: Choices, patch: str) -> tuple[str, dict[str, Any]]:
    """A call of some tool that adds `_ADDED` to `a.py`."""
    script = f"apply_patch <<'END'\n{patch}END\n"
    change = {"old_string": _REMOVED, "new_string": _ADDED}
    calls: list[tuple[str, dict[str, Any]]] = [
        ("apply_patch", {"input": patch}),
        ("apply_diff", {"diff": patch, "path": "a.py"}),
        ("bash", {"command": script}),
        ("shell", {"command": ["bash", "-lc", script]}),
        ("shell", {"command": ["apply_patch", patch]}),
        ("bash", {"command": f"printf %s {shlex.quote(patch)} | git apply"}),
        ("exec", {"input": f"await tools.apply_patch({json.dumps(patch)})"}),
        ("exec", {"input": f"tools.exec_command({{cmd: {json.dumps(script)}}})"}),
        ("edit", {**change, "file_path": "a.py"}),
        ("multiedit", {"edits": json.dumps([change]), "path": "a.py"}),
        ("unknown", {"content": _ADDED, "path": "a.py"}),
    ]
    return choices.one_of(calls)


def _read_call(tool: str, pieces: list[str]) -> tuple[list[_Part], list[tuple[int, int]]]:
    """Its parts, and where the marks are found in the JSON."""
    reader = CallReader(tool, BUILT_IN, holds_code=True)
    scan = ScanOfCall(ToolInfo("id", tool), _MATCHER.scan)
    spans = []
    for piece in pieces:
        reader.feed(piece)
    reader.finish()
    for fragment in [*pieces, None]:
        safe = scan.safe
        for match in scan.finish() if fragment is None else scan.feed(fragment):
            assert safe <= match.start < match.end <= sum(map(len, pieces)), pieces
            spans.append((match.start, match.end))
    parts = [(p.role, sorted(p.kinds), sorted(p.paths), p.texts) for p in reader.record.parts]
    # Where the text stops being JSON within a number, a cut decides if its digits are in that part.
    return [part for part in parts if part[0] != "other"], sorted(spans)


def call(data: bytes) -> None:
    choices = Choices(data)
    tool, arguments = _call(choices, _patch(choices)[0])
    raw = json.dumps(arguments, ensure_ascii=bool(choices.below(2)))
    raw = raw.replace("Z", choices.one_of(["Z", "\\u005a"]))
    parts, spans = _read_call(tool, [raw])
    marks = [mark.span() for mark in re.finditer(r"(Z|\\u005a)X-1", raw)]
    if tool in ("apply_patch", "apply_diff", "edit", "unknown"):
        assert spans == marks, (tool, raw)
    for start, end in marks:  # in code, a match may cover all of that
        assert any(first <= start and end <= last for first, last in spans), (tool, raw)
    texts = [t for role, _, paths, ts in parts if role == "added" and "a.py" in paths for t in ts]
    assert _ADDED in "".join(texts), (tool, raw)
    assert _REMOVED not in "".join(texts), (tool, raw)
    # The reading of a finished call is written apart from this one, and must agree with it.
    edits = edits_of(BUILT_IN, tool, arguments)
    assert any(edit.path == "a.py" and _ADDED in edit.added for edit in edits), (tool, raw)

    at = 1 + choices.below(len(raw))
    damaged = raw[:at] + json.dumps(_noise(choices))[1:-1] + raw[at:] * choices.below(2)
    size = 1 + choices.below(9)
    assert _read_call(tool, cut(raw, size)) == (parts, spans), (tool, raw, size)
    with switched_off():
        expected = _read_call(tool, [damaged])
    assert _read_call(tool, cut(damaged, size)) == expected, (tool, damaged, size)
