"""Framing, JSON strings and rule files, on raw bytes."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from fuzz.choices import cut
from fuzz.fast_paths import switched_off
from streamhooks import ConfigError, LimitError, ProviderError
from streamhooks._util.text_buffer import TextBuffer
from streamhooks.hooks.arguments import Delta, Passage, ToolInfo
from streamhooks.matching import Matcher
from streamhooks.matching.json_escapes import Path
from streamhooks.matching.json_strings import StringsByPath
from streamhooks.policy import scan_passage
from streamhooks.wires.framing import Framing, JsonLines, ServerSentEvents
from streamhooks_rules import Rule
from streamhooks_rules.plan import Plans

_MATCHER = Matcher([r"a\s+b", r'\\[^b]*"b', r"\w{0,3}?\nb"])


def _framed(framing: Framing, pieces: list[bytes]) -> str:
    objects: list[object] = []
    try:
        for piece in pieces:
            single = framing.parse_single_event(piece)
            objects.extend(framing.feed(piece) if single is None else [single])
        objects.extend(framing.finish())
    except ProviderError:
        objects.append("error")
    return repr(objects)


def _same_at_any_cut(framing: Callable[[], Framing], data: bytes) -> None:
    whole = _framed(framing(), [data])
    for pieces in (cut(data, 1), cut(data, 2 + len(data) % 23), re.split(b"(?<=\n\n)", data)):
        assert _framed(framing(), pieces) == whole


def sse(data: bytes) -> None:
    _same_at_any_cut(ServerSentEvents, data)


def ndjson(data: bytes) -> None:
    _same_at_any_cut(JsonLines, data)


def _strings(pieces: list[str]) -> list[tuple[Path, str]]:
    parser = StringsByPath()
    found: list[tuple[Path, str]] = []
    is_open = False
    for piece in (piece for fragment in pieces for piece in parser.feed(fragment)):
        earlier = found.pop()[1] if is_open else ""
        assert piece.offset == len(earlier)
        found.append((piece.path, earlier + piece.text))
        is_open = not piece.final
    return found


class _Members(list[tuple[str, Any]]):
    """An object with its duplicate keys."""


def _strings_of(value: Any, path: Path = ()) -> Iterator[tuple[Path, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, list):
        for key, member in value if isinstance(value, _Members) else enumerate(value):
            yield from _strings_of(member, (*path, key))


def _refuse(constant: str) -> None:
    raise ValueError(constant)


def json_strings(data: bytes) -> None:
    text = data.decode(errors="replace")
    with suppress(LimitError):
        found = [_strings(cut(text, size)) for size in (1, 5, len(text) + 1)]
        try:
            value = json.loads(text, object_pairs_hook=_Members, parse_constant=_refuse)
        except (ValueError, RecursionError):
            return
        if isinstance(value, list):
            assert found == [list(_strings_of(value))] * 3


def _scanned(pieces: list[str]) -> list[object]:
    buffer = TextBuffer()
    passage = Passage("tool_input", buffer, tool=ToolInfo("call", "write"))
    scan = scan_passage(_MATCHER, Delta(passage, "", 0, 0))
    steps: list[object] = [([*scan.feed(piece)], scan.safe, [*scan.unfinished]) for piece in pieces]
    return [*steps, scan.finish()]


def tool_input(data: bytes) -> None:
    """A scan that takes the fast paths must end up where one that takes none does."""
    pieces = cut(data.decode(errors="replace"), 1 + len(data) % 5)
    with suppress(LimitError):
        quick = _scanned(pieces)
        with switched_off():
            assert quick == _scanned(pieces)


def rule_files(data: bytes) -> None:
    text = data.decode(errors="replace")
    if "words" in text.lower() and ("/" in text or "\\" in text):
        return  # it would open a file that the fuzzer names
    with suppress(ConfigError):
        Plans([Rule.from_text(f"---\n{text}\n---\nBody")])


SEEDS = {
    "sse": [
        b'data: {"a":1}\x0c\n\n: note\r\nevent: error\ndata: {"b":\ndata: 2}\r\rdata: [DONE]\n\n',
        b'event: a.b\ndata: {"a":1}\n\nevent: error\ndata: {"b":2}\n\ndata: {}\n\n',
    ],
    "ndjson": [b'{"a":1}\n\n{"b":"\\ud800"}\r\n{"c":2}'],
    "json_strings": [b'{"a":["x\\n\\u00e9\\ud83d\\ude00",-1.5e3,true,{"b\\"":null}],"a":""}'],
    "tool_input": [b'{"k":["xa\\n \\tb \\\\n\\"b \\u0061 b","cd\\n\\nb"]}'],
    "rule_files": [
        b"condition: ['a\\b', \"\\d+\"]\nscope: text, tool:write(*.{a,b})\nglobs: [*.py, src/**]",
        b"words:\n  - a b\n  - 'c'\naction: redact\nreplacement: [x]\nshadow: true\nmaxRetries: 2",
        b"astCondition: f($A)\nquestion: |\n  Is it?\ninterruptMode: never\nttsr_trigger: *.rs",
        b"condition: (?<n>a)\\k<n>[^]\nexamples:\n  match:\n  - a\n  clean: b\ncontext: keep",
        b"condition: >\n  a\nexamples: {match: [a], clean: b}\ndescription: a: b # c",
    ],
}
