"""Makes untrusted text safe to print, and words what is printed."""

import re

# Control characters but tab and newline, overrides of the text's direction, and lone surrogates.
_UNSAFE = re.compile("\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff]")


def printable(text: str) -> str:
    """Write unsafe characters as Python escapes, so a terminal shows but does not obey them."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    """Collapse all white space to single spaces, and make the text printable."""
    return printable(" ".join(text.split()))


def pluralize(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


class PrintableStream:
    """Applies `printable` to text in pieces. A last CR waits, since it may be half of a CRLF."""

    def __init__(self) -> None:
        self._held_return = ""

    def feed(self, text: str) -> str:
        text = self._held_return + text
        self._held_return = "\r" if text.endswith("\r") else ""
        return printable(text.removesuffix("\r"))

    def flush(self) -> str:
        text, self._held_return = self._held_return, ""
        return printable(text)
