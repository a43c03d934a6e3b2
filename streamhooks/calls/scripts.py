"""Opens the arguments that are code: shell scripts, and JavaScript that calls other tools."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from streamhooks.calls import javascript
from streamhooks.calls.budget import Budget
from streamhooks.calls.command import Script
from streamhooks.calls.known_tools import Signatures
from streamhooks.calls.patches import read_patch
from streamhooks.calls.shapes import Place, folded, strings_in
from streamhooks.calls.shell import read_argv, read_script

#: Code without this holds no patch, and so no lines that a patch removes.
PATCH_HINT = re.compile(r"\*\*\* Begin Patch|\*\*\* Update File|@@|--- |\+\+\+ ")
LONGEST_HINT = 15

_PATCH_HEADER = re.compile(r"\*\*\* (?:Begin Patch|\w+ File:)|^(?:--- .*\n)?\+\+\+ ", re.MULTILINE)
_WRITTEN_FILE = re.compile(r"""(?:>\|?|\btee\s++(?:-\S++\s++)?)[ \t]*+["']?([^\s"'<>|;&()\\]+)""")
_LITERAL = re.compile(
    r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|`(?:[^`\\]|\\.)*+`?""", re.DOTALL
)
_TOOL_NAME = re.compile(r"""\btools\s*+(?:\??\.|\[)\s*+["'`]?(\w+)""")
_POSSIBLE_PATH = re.compile(r"[^\n]{1,1024}")
_QUOTING = re.compile(r"[\\\t]")


class InnerCall(NamedTuple):
    """A call that code makes. Its `name` is empty for text that is not known to be one."""

    name: str
    arguments: dict[str, Any]


def is_argument_list(place: Place) -> bool:
    """Whether a command's string is one word of many. In `commands`, each is a whole script."""
    return len(place) > 1 and isinstance(place[-1], int) and folded(str(place[-2])) != "commands"


def read_words(words: Sequence[str], budget: Budget) -> Script:
    """Some tools take a list that has the whole script as its one item."""
    return read_script(words[0], budget) if len(words) == 1 else read_argv(words, budget)


def as_script(words: Sequence[str]) -> str:
    return words[0] if len(words) == 1 else shlex.join(words)


def patch_call(patch: str) -> InnerCall:
    return InnerCall("apply_patch", {"input": patch})


def inner_calls(code: str, signatures: Signatures) -> Iterator[InnerCall | Script]:
    """The calls that JavaScript makes, and its other strings.

    Where the code cannot be followed, a string that may be a patch or a command counts as one.
    """
    uses = javascript.tool_uses(code)
    known_lines: set[str] = set()
    may_patch = may_run = False
    for use in uses:
        signature = signatures.of(use.name)
        is_code = signature.has_javascript
        arguments = use.arguments if isinstance(use.arguments, dict) else {"input": use.arguments}
        yield InnerCall("" if is_code else use.name, arguments)
        known_lines.update(line for _, text in strings_in(arguments) for line in text.split("\n"))
        if not use.is_resolved:
            may_patch = True
            may_run |= not use.name or "bash" in signature.kinds
    if any(not use.name or signatures.of(use.name).has_javascript for use in uses):
        yield Script(unparsed=(code,))
    literals = list(dict.fromkeys(javascript.string_literals(code)))
    if any(use.is_past_a_limit for use in uses) and _names_an_editor(code, signatures):
        paths = list(filter(_POSSIBLE_PATH.fullmatch, literals))
        yield from _written_to(paths, "\n".join(literals))
    for literal in literals:
        if known_lines.issuperset(literal.split("\n")):
            continue
        if may_patch and _PATCH_HEADER.match(literal.lstrip()):
            yield patch_call(literal)
        elif may_run:
            yield InnerCall("bash", {"command": literal})
        else:
            yield InnerCall("", {"text": literal})


def guessed_calls(code: str) -> Iterator[InnerCall]:
    """What code that could not be parsed may write: a patch, or any of it to any file it names."""
    if header := _PATCH_HEADER.search(code):
        yield patch_call(code[header.start() :])
    elif paths := _WRITTEN_FILE.findall(code):
        yield from _written_to(list(dict.fromkeys(paths)), code)


def _written_to(paths: list[str], text: str) -> Iterator[InnerCall]:
    """The files may be new or not, so this is a write and an edit."""
    for key in ("content", "new_string"):
        yield InnerCall("", {"paths": paths, key: text})


def _names_an_editor(code: str, signatures: Signatures) -> bool:
    return any(signatures.of(name).kinds - {"bash"} for name in set(_TOOL_NAME.findall(code)))


def roughly_decoded(code: str) -> str:
    """JavaScript with the usual escapes of its strings undone, for when there is no parser."""
    return re.sub(r"""\\([n"'\\])""", lambda escape: escape[1].replace("n", "\n"), code)


def without_literals(code: str) -> str:
    return _LITERAL.sub('""', code)


def without_old_lines(script: str, patches: Sequence[str]) -> str:
    """A script without the lines that its patches remove or only quote.

    A patch that does not stand in the script line by line is left in, so nothing else is lost.
    """
    lines = script.split("\n")
    number = 0
    for patch in patches:
        texts = patch.split("\n")
        while number < len(lines) and not lines[number].endswith(texts[0]):
            number += 1
        for text, read, at in zip(
            texts, read_patch(patch), range(number, len(lines)), strict=False
        ):
            is_old = read.role in ("removed", "context")
            if is_old and _QUOTING.sub("", lines[at]) == _QUOTING.sub("", text):
                lines[at] = ""
        number += len(texts) - 1
    return "\n".join(lines)
