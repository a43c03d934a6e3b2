"""The commands of a shell script, and the patterns that a rule looks for among them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from streamhooks.calls.effects import FileEdit
from streamhooks.calls.options import Options
from streamhooks.errors import ConfigError

#: Stands for a part of a string that only running the JavaScript around it would tell.
UNKNOWN = "${...}"

_GIT_OPTIONS = Options("Cc", "git-dir work-tree namespace config-env attr-source super-prefix")
_GIT_WITH_MESSAGE = {"commit", "merge", "notes", "stash", "tag"}
_GIT_MESSAGE = re.compile(r"(-[a-z]*?m)(.*)|(--message)", re.DOTALL)

# In these programs `-name` is one flag, not a cluster of four.
_WITHOUT_CLUSTERS = {"ffmpeg", "find", "go", "java", "openssl", "terraform", "tofu", "xcodebuild"}
_CLUSTER = re.compile(r"-([A-Za-z0-9]+)")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""")


@dataclass(frozen=True, slots=True)
class Command:
    """One simple command: the program and its arguments, without the shell's quotes.

    What only a running shell could know, such as `$HOME` or `*.py`, stays as it was written.
    """

    argv: tuple[str, ...]

    @property
    def program(self) -> str:
        """The program's name, without its folder."""
        if not self.argv:
            return ""
        return self.argv[0].rpartition("/")[2].removesuffix(".exe")


@dataclass(frozen=True, slots=True)
class Script:
    """What a shell script does, as far as that can be told without running it."""

    commands: tuple[Command, ...] = ()
    """`sudo rm x` gives two: itself, and `rm x`."""

    edits: tuple[FileEdit, ...] = ()
    """Output that goes into a file. `added` is empty if the script does not spell it out."""

    patches: tuple[str, ...] = ()
    """The texts that are handed to `apply_patch`, `patch` or `git apply`."""

    unparsed: tuple[str, ...] = ()
    """The script, or those within it, that could not be read. The other fields may lack parts."""

    @property
    def is_parsed(self) -> bool:
        return not self.unparsed


class CommandPattern:
    """A program and some of its words, such as `git push --force`.

    A command fits if it has the flags in any order, and the other words in the order given.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        program, *words = _split_pattern(text)
        self._program = Command((program,)).program
        self._named = re.compile(rf"(?<![\w.-]){re.escape(self._program)}(?![\w-])")
        words = [part for word in words for part in _split_value(word)]
        self._flags, self._operands = _flags_and_operands(words)
        if "--" in words:  # as in `git checkout --`
            self._flags.append("--")
        self._subcommand = git_subcommand(Command((program, *words)))[:1]
        self._joined = {
            flag + value: (flag, value)
            for flag, value in pairwise(words)
            if flag in self._flags and value in self._operands
        }
        # A word after a flag may be its value, and then it moves with the flag.
        values = {value for _, value in self._joined.values()}
        self._ordered = [operand for operand in self._operands if operand not in values]

    def __repr__(self) -> str:
        return f"CommandPattern({self.text!r})"

    def fires_on(self, script: Script) -> bool:
        """Whether a command fits, or a part that could not be parsed names the program."""
        if any(map(self.matches, script.commands)):
            return True
        return any(map(self._named.search, script.unparsed))

    def matches(self, command: Command) -> bool:
        if command.program != self._program:
            return False
        words: Sequence[str] = command.argv[1:]
        if self._program == "git":
            subcommand = git_subcommand(command)
            if subcommand and UNKNOWN in subcommand[0]:
                return True
            if self._subcommand and subcommand[:1] != self._subcommand:
                return False
            if subcommand and subcommand[0] in _GIT_WITH_MESSAGE:
                words = list(_without_messages(words))
        if any(UNKNOWN in word for word in words):  # it may stand for any words
            return True
        flags, operands = _flags_and_operands(list(self._with_values_apart(words)))
        if "--" in words:
            flags.append("--")
        remaining = iter(operands)
        return (
            all(operand in operands for operand in self._operands)
            and all(operand in remaining for operand in self._ordered)
            and all(self._has_flag(flags, flag) for flag in self._flags)
        )

    def _with_values_apart(self, words: Sequence[str]) -> Iterator[str]:
        """Splits `--mode=x` and `-XDELETE`, but only for the flags that the pattern names."""
        for word in words:
            if word in self._joined:
                yield from self._joined[word]
            elif word.partition("=")[0] in self._flags:
                yield from _split_value(word)
            else:
                yield word

    def _has_flag(self, flags: list[str], wanted: str) -> bool:
        if wanted in flags:
            return True
        if self._program in _WITHOUT_CLUSTERS:
            return "-" + wanted in flags or wanted[1:] in flags
        if not _CLUSTER.fullmatch(wanted):
            return False
        clusters = filter(None, map(_CLUSTER.match, flags))
        return set(wanted[1:]) <= {letter for cluster in clusters for letter in cluster[1]}


def git_subcommand(command: Command) -> list[str]:
    """The words from the subcommand on, which git's own options come before."""
    return _GIT_OPTIONS.split(command.argv[1:])[1]


def _split_pattern(text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise ConfigError(f"the command {text!r} cannot be read: {str(error).lower()}") from None
    if not words or not re.fullmatch(r"(?!-)[^\s=,]*[^\s=,/]", words[0]):
        raise ConfigError(f"the command {text!r} must begin with the name of a program")
    bare = _QUOTED.sub("", text.strip())
    if found := re.search(r"[|&;<>()`\n]|,\s", bare):
        raise ConfigError(
            f"the command {text!r} has {found[0]!r}, but must be one program and its words; "
            "give a list for several commands, or a condition for a regular expression"
        )
    if re.search(r"[*?^$]", words[0]) or re.search(r"\\[sSbwd]|\w\.[*+]|\.[*+]-", text):
        raise ConfigError(
            f"the command {text!r} looks like a pattern, but its words are compared as they "
            "are; give a condition for a regular expression"
        )
    return words


def _split_value(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("-") else [word]


def _flags_and_operands(words: list[str]) -> tuple[list[str], list[str]]:
    flags: list[str] = []
    operands: list[str] = []
    for index, word in enumerate(words):
        if word == "--":
            return flags, operands + words[index + 1 :]
        if word.startswith("-") and word != "-":
            flags.append(word)
        else:
            operands.append(word)
    return flags, operands


def _without_messages(words: Sequence[str]) -> Iterator[str]:
    """A commit message is data, even where it looks like a flag."""
    remaining = iter(words)
    for word in remaining:
        message = _GIT_MESSAGE.fullmatch(word)
        if not message:
            yield word
            continue
        yield message[1] or message[3]
        if not message[2]:
            next(remaining, None)
