"""Tells a program's leading options from the words after them, as getopt does."""

from __future__ import annotations

from collections.abc import Sequence


class Options:
    """Names the options that take a value: `short` as letters, `long` separated by spaces."""

    def __init__(self, short: str = "", long: str = "") -> None:
        self._short = short
        self._long = long.split()

    def split(self, words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
        """The options by name, without dashes, and the words from the first operand on."""
        options: dict[str, str] = {}
        remaining = iter(words)
        for word in remaining:
            if word == "--":
                break
            if not word.startswith("-"):
                return options, [word, *remaining]
            if word.startswith("--"):
                name, equals, value = word[2:].partition("=")
                if name in self._long and not equals:
                    value = next(remaining, "")
                options[name] = value
                continue
            for end, letter in enumerate(word[1:], 2):
                if letter in self._short:
                    options[letter] = word[end:] or next(remaining, "")
                    break
                options[letter] = ""
        return options, list(remaining)
