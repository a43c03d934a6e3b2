"""Reads a patch while it streams: an envelope, a unified diff, or SEARCH/REPLACE blocks.

Models miscount the lines of a hunk and leave headers out, and agents apply such patches all the
same. So no count is trusted and nothing is refused, which rules out the libraries for diffs. A line
that can be read in two ways is read in both.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from streamhooks._util.fast_paths import fast_path
from streamhooks.calls.effects import EditKind

# "markup" is a header or the like. "other" is text that is no part of any patch.
LineRole: TypeAlias = Literal["added", "removed", "context", "markup", "other"]
_Format: TypeAlias = Literal["unknown", "plain", "envelope", "diff", "search", "replace", "blocks"]

_NO_FILE = "/dev/null"
_ENVELOPE_FILE = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): ?(.*)", re.I)
_GIT_HEADER = re.compile(r'diff --git .* ("?b/.*)')
_SEARCH = re.compile(r"(?:<{3,}|-{3,}) SEARCH>?")
_DIVIDER = re.compile(r"={5,9}")
_SHORT_DIVIDER = re.compile(r"={3,}")
_REPLACE = re.compile(r"(?:>{3,}|\+{3,}) REPLACE>?")
_OPENING = re.compile(
    r"\*\*\* (?:Begin Patch|\w+ File:)|diff --git |Index: |--- (?!.*--$)|\+\+\+ |@@"
)

# A line that begins so is kept until it is whole. Any other is passed on as it comes.
_MARKERS = (
    "***",
    "---",
    "+++",
    "@@",
    "<<<",
    "===",
    ">>>",
    "diff --git ",
    "Index: ",
    "rename ",
    "```",
)
_LOOKED_AT = 80  # characters of a line, to tell whether it begins with a marker
_ROLE_OF_SIGN: dict[str, LineRole] = {"+": "added", "-": "removed", " ": "context"}


@dataclass(frozen=True, slots=True, eq=False)
class PatchedFile:
    """A file in a patch. Without `paths`, it is the one that the call names beside the patch."""

    paths: tuple[str, ...] = ()
    kind: EditKind | None = None  # `None` if the patch does not say


class PatchText(NamedTuple):
    """Some or all of a line without its sign, which begins at `start` of the patch.

    `file` is the one that it lies in, or that it is the header of.
    """

    role: LineRole
    text: str
    start: int
    file: PatchedFile


class PatchReader:
    """Feed it a patch in pieces. All text before `safe` has been given out.

    With `is_certain` false, the text is a patch only from a first line or an envelope that says so.
    """

    def __init__(self, *, is_certain: bool = True) -> None:
        self.safe = 0
        self._is_certain = is_certain
        self._format: _Format = "unknown"
        self._file = PatchedFile()
        self._in_hunk = False
        self._old_path: str | None = None  # from a `---` on the line before
        self._has_prefixes = False  # whether a header has spelled a path as `b/...`
        self._last_line = ""  # which may name the file of a SEARCH block
        self._has_other_text = False
        self._divider = _DIVIDER
        self._kept: list[str] = []  # the start of a line whose role is not known yet
        self._keeps_whole_line = False
        self._role: LineRole | None = None  # of a line that is partly given out

    def feed(self, text: str) -> list[PatchText]:
        found: list[PatchText] = []
        position = 0
        while position < len(text):
            end = text.find("\n", position) + 1 or len(text)
            found += self._take(text[position:end])
            position = end
        return found

    @fast_path
    def pass_within_line(self, text: str) -> bool | None:
        """In place of `feed`, take text that it would give out just as it gave the last."""
        if self._role is None or "\n" in text:
            return None
        self.safe += len(text)
        return True

    def finish(self) -> list[PatchText]:
        return list(self._read_kept()) if self._kept else []

    def _take(self, part: str) -> Iterator[PatchText]:
        ends_line = part.endswith("\n")
        if self._role is not None:
            yield self._give(self._role, part)
        else:
            self._kept.append(part)
            if ends_line or not self._must_wait():
                yield from self._read_kept()
        if ends_line:
            self._role = None

    def _must_wait(self) -> bool:
        if self._keeps_whole_line:
            return True
        head = "".join(self._kept)[:_LOOKED_AT]
        start = head.lstrip()
        markers = ("*** Begin",) if self._format == "plain" else _MARKERS
        is_before_blocks = self._is_certain and self._format in ("unknown", "blocks")
        if is_before_blocks or start.startswith(markers):
            self._keeps_whole_line = True
        elif any(marker.startswith(start) for marker in markers):
            self._keeps_whole_line = len(head) == _LOOKED_AT
        else:
            return False
        return True

    def _read_kept(self) -> Iterator[PatchText]:
        line = "".join(self._kept)
        self._kept.clear()
        self._keeps_whole_line = False
        role, has_sign = self._read_line(line)
        self._role = role
        self.safe += has_sign
        yield self._give(role, line[has_sign:])

    def _give(self, role: LineRole, text: str) -> PatchText:
        self.safe += len(text)
        return PatchText(role, text, self.safe - len(text), self._file)

    def _read_line(self, line: str) -> tuple[LineRole, bool]:
        """Return the role of a line, and whether its first character is a sign."""
        bare = line.strip()
        if self._format == "unknown":
            self._format = self._format_of(line, bare)
        elif self._format in ("diff", "plain") and line.startswith("*** Begin Patch"):
            self._format = "envelope"
        match self._format:
            case "envelope" if self._read_envelope_header(line, bare):
                return "markup", False
            case "diff" if self._read_diff_header(line.rstrip()):
                return "markup", False
            case "envelope" | "diff":
                return self._read_hunk_line(line)
            case "blocks" | "search" | "replace":
                return self._read_block_line(bare), False
        self._last_line = self._last_line if bare.startswith("```") else bare
        self._has_other_text |= bool(self._last_line)
        return "other", False

    def _format_of(self, line: str, bare: str) -> _Format:
        if not bare or bare.startswith("```"):
            return "unknown"
        opens_blocks = _SEARCH.fullmatch(bare)
        if not (self._is_certain or opens_blocks or _OPENING.match(bare)):
            return "plain"
        self._is_certain = True
        if opens_blocks:
            return "blocks"
        if bare.startswith("*** Begin Patch") or _ENVELOPE_FILE.match(bare):
            return "envelope"
        is_first_context = line.startswith(" ") and not self._has_other_text
        if is_first_context or line.startswith(("diff --git ", "@@", "+", "-")):
            return "diff"
        return "unknown"

    def _read_hunk_line(self, line: str) -> tuple[LineRole, bool]:
        role = _ROLE_OF_SIGN.get(line[0])
        if role is not None:
            self._in_hunk = True
            return role, True
        if line.startswith("@@"):  # the rest of the line quotes the file
            self._in_hunk = True
            return "context", False
        if line.startswith("\\"):  # "No newline at end of file"
            return "markup", False
        if self._format == "envelope" and self._file.kind == "write":
            return "added", False  # its sign was forgotten
        return "markup", False

    def _read_envelope_header(self, line: str, bare: str) -> bool:
        header = _ENVELOPE_FILE.match(bare)
        if header is None:
            if line.startswith("*** End Patch"):
                self._file = PatchedFile()
            return line.startswith("***")
        action, path = header[1].lower(), header[2].strip()
        kind: EditKind = "write" if action == "add file" else "edit"
        may_be_context = line.startswith(" ") and self._in_hunk and self._file.kind == "edit"
        if may_be_context:
            self._also(path)
        else:
            self._begin(path, kind)
        return True

    def _read_diff_header(self, line: str) -> bool:
        old_path, self._old_path = self._old_path, None
        if line.startswith("+++ "):
            return self._read_new_path(old_path, _unquoted(line[4:]))
        if line.startswith("--- "):
            self._old_path = _unquoted(line[4:])
            # In a hunk it may as well remove a line that begins with "-- ".
            return not self._in_hunk or self._old_path.startswith(("a/", _NO_FILE))
        if renamed := re.match(r"rename (?:from|to) (.*)", line):
            self._begin(_unquoted(renamed[1]), "edit")
        elif header := _GIT_HEADER.match(line):
            self._begin(_unquoted(header[1]).removeprefix("b/"), None)
        else:
            return False
        return True

    def _read_new_path(self, old: str | None, new: str) -> bool:
        self._has_prefixes |= new.startswith("b/")
        is_bare_pair = old == new and not self._has_prefixes
        is_header = new.startswith("b/") or _NO_FILE in (old, new) or is_bare_pair
        if self._in_hunk and not is_header:  # it may as well add a line that begins with "++ "
            if old is not None or re.fullmatch(r"[\w./-]+\.\w+", new):
                self._also(new)
            return False
        path = (old or "").removeprefix("a/") if new == _NO_FILE else new.removeprefix("b/")
        kind: EditKind = "write" if old == _NO_FILE else "edit"
        self._begin(path, kind)
        return True

    def _read_block_line(self, bare: str) -> LineRole:
        if _SEARCH.fullmatch(bare):
            if re.fullmatch(r"[\w./\\-]*\w\.\w+", self._last_line):
                self._begin(self._last_line, "edit")
            self._format, self._last_line = "search", ""
            # Cline, whose marker has dashes, takes any three equals signs for the divider.
            self._divider = _DIVIDER if bare.startswith("<" * 5) else _SHORT_DIVIDER
        elif self._format == "search":
            if self._divider.fullmatch(bare):
                self._format = "replace"
            else:
                return "removed"
        elif self._format == "replace":
            if not _REPLACE.fullmatch(bare):
                return "added"
            self._format = "blocks"
        elif not bare.startswith("```"):
            self._last_line = bare
        return "markup"

    def _begin(self, path: str, kind: EditKind | None) -> None:
        self._file = PatchedFile((path,), kind)
        self._in_hunk = False

    def _also(self, path: str) -> None:
        """What follows is for the same file as before, or for this one."""
        self._file = PatchedFile((*self._file.paths[-7:], path), self._file.kind)


def read_patch(text: str, *, is_certain: bool = True) -> list[PatchText]:
    """One item for each line of a whole patch."""
    reader = PatchReader(is_certain=is_certain)
    return reader.feed(text) + reader.finish()


def _unquoted(path: str) -> str:
    """A path in a diff's header may be followed by a time, and git quotes an unusual one."""
    path = path.partition("\t")[0].strip()
    path = re.sub(r"(?<! ) ++\d{4}-\d\d-\d\d \d\d:.*", "", path)
    if len(path) < 2 or not path[0] == path[-1] == '"':
        return path
    try:
        return path[1:-1].encode().decode("unicode_escape").encode("latin-1").decode()
    except UnicodeError:
        return path[1:-1]
