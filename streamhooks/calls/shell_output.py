"""What `echo`, `printf` and `cat` write, where the script spells it out."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Sequence

from streamhooks import limits
from streamhooks.calls.command import Command
from streamhooks.calls.grammars import TooComplexError

# These may change their input, but it is the best guess at their output.
_FILTERS = {"cat", "envsubst", "expand", "head", "sed", "sort", "tail", "tee", "tr", "uniq"}
_OTHER_ESCAPES = r"(x[\da-fA-F]{1,2}|u[\da-fA-F]{1,4}|U[\da-fA-F]{1,8})|(.)"
_ESCAPE = re.compile(rf"\\(?:([0-7]{{1,3}})|{_OTHER_ESCAPES})", re.DOTALL)
_ESCAPE_IN_ARGUMENT = re.compile(rf"\\(?:(0?[0-7]{{1,3}})|{_OTHER_ESCAPES})", re.DOTALL)
_LETTERS = dict(zip("abeEfnrtv\\'\"", "\a\b\x1b\x1b\f\n\r\t\v\\'\"", strict=True))
_CONVERSION = re.compile(r"(%%|%[-+ #\d.]*+[a-zA-Z])")


def output_of(command: Command, stdin: str) -> str:
    """The command's output, or nothing if only running it would tell."""
    if command.program == "echo":
        return _echo(command.argv[1:])
    if command.program == "printf":
        return _printf(command.argv[1:])
    return stdin if command.program in _FILTERS else ""


def decode_escapes(text: str, *, is_argument: bool = True) -> str:
    """Decodes the escapes of an argument of `echo -e` or `%b`, or else of `$'...'` or a template.

    Only in an argument may a zero come before the three digits of an octal number.
    """
    return (_ESCAPE_IN_ARGUMENT if is_argument else _ESCAPE).sub(_decode_escape, text)


def _decode_escape(escape: re.Match[str]) -> str:
    octal, hexadecimal, letter = escape.groups()
    if letter:
        return _LETTERS.get(letter, escape[0])
    code = int(octal, 8) if octal else int(hexadecimal[1:], 16)
    return escape[0] if code > 0x10FFFF or 0xD800 <= code < 0xE000 else chr(code)


def _echo(arguments: Sequence[str]) -> str:
    words = deque(arguments)
    flags = ""
    while words and re.fullmatch(r"-[neE]+", words[0]):
        flags += words.popleft()
    text = " ".join(words)
    if "e" in flags:
        text = decode_escapes(text)
    return text if "n" in flags else text + "\n"


def _printf(arguments: Sequence[str]) -> str:
    words = deque(arguments)
    if words and words[0] == "--":
        words.popleft()
    if not words or words[0] == "-v":
        return ""
    template = words.popleft()
    parts = _CONVERSION.split(template)
    conversions = sum(part != "%%" for part in parts[1::2])
    # The template is used again until the arguments run out.
    rounds = max(1, -(-len(words) // conversions)) if conversions else 1
    if (rounds - 1) * len(template) > limits.CODE_CHARACTERS:
        raise TooComplexError
    pieces = []
    for _ in range(rounds):
        for index, part in enumerate(parts):
            if index % 2 == 0:
                pieces.append(decode_escapes(part, is_argument=False))
            elif part == "%%":
                pieces.append("%")
            elif words:
                word = words.popleft()
                pieces.append(decode_escapes(word) if part.endswith("b") else word)
    return "".join(pieces)
