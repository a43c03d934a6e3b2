"""Makes untrusted text safe to print."""

import re

# Control characters but tab and newline, overrides of the text's direction, and lone surrogates.
_UNSAFE = re.compile("\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff]")


def printable(text: str) -> str:
    """With each unsafe character written as a Python escape, so nothing is lost or obeyed."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


class PrintableStream:
    """`printable` for text in pieces, where a CRLF may be cut in two."""

    def __init__(self) -> None:
        self._return = ""

    def feed(self, text: str) -> str:
        text = self._return + text
        self._return = "\r" if text.endswith("\r") else ""
        return printable(text.removesuffix("\r"))

    def flush(self) -> str:
        text, self._return = self._return, ""
        return printable(text)
