"""Reads a patch in a call's arguments, while it streams, as parts of the call."""

from __future__ import annotations

from streamhooks.calls.patches import PatchedFile, PatchReader, PatchText
from streamhooks.calls.shapes import Place, folded, kind_of_operation
from streamhooks.matching.json_escapes import StringOffsets
from streamhooks.policy.call_parts import CallPart, Holder, PartRole
from streamhooks.policy.call_record import EDITS, CallRecord, DerivedPiece, PieceOfString

# A tool that takes its patch under one of these keys takes no path beside it.
_WHOLE_PATCH_KEYS = ("input", "patchtext")
_LONGEST_GIT_HEADER = 1024  # characters. A binary patch has no line that ends its header.


class OpenPatch:
    """Takes the decoded string at `place`, after `offsets` has been told of it."""

    def __init__(
        self, record: CallRecord, place: Place, offsets: StringOffsets, *, is_certain: bool
    ) -> None:
        self._record = record
        self._place = place
        self._offsets = offsets
        self._reader = PatchReader(is_certain=is_certain)
        self._names_all_files = folded(str(place[-1])) in _WHOLE_PATCH_KEYS
        self._file: PatchedFile | None = None
        self._parts: dict[str, CallPart] = {}  # of that file, by role
        self._run: CallPart | None = None  # the part whose text is open
        self._kept: list[str] = []
        self._latest: PatchText | None = None
        # A git header names a file some lines before it says whether that is written or edited.
        self._header: list[PatchText] = []

    @property
    def safe(self) -> int:
        return self._offsets.raw_start(self._header[0].start if self._header else self._reader.safe)

    def feed(self, text: str) -> None:
        for line in self._reader.feed(text):
            self._take_or_keep(line)

    def continue_line(self, text: str) -> str | None:
        """In place of `feed`, take more of a line that has begun. Return what of it is judged."""
        latest = self._latest
        if self._header or latest is None or not latest.text:
            return None
        if not self._reader.pass_within_line(text):
            return None
        if self._run is None or latest.role == "removed":
            return ""
        if text:
            self._kept.append(text)
            self._run.pieces[-1].append(text)
        return text

    def finish(self) -> None:
        for line in self._reader.finish():
            self._take_or_keep(line)
        self._end_header()
        self._end_run()
        self._record.without_old_lines[self._place] = "".join(self._kept)

    def _take_or_keep(self, line: PatchText) -> None:
        header, file = self._header, line.file
        if header and file is not header[0].file:
            self._end_header(file if file.kind and file.paths == header[0].file.paths else None)
        if line.role == "markup" and file.paths and not file.kind and file is not self._file:
            header.append(line)
            if line.start + len(line.text) - header[0].start > _LONGEST_GIT_HEADER:
                self._end_header()
        else:
            self._end_header()
            self._take_line(line)

    def _end_header(self, told: PatchedFile | None = None) -> None:
        """`told` is the header's file with its kind. Without that, it counts as both kinds."""
        for line in self._header:
            self._take_line(line._replace(file=told or line.file))
        self._header.clear()

    def _take_line(self, line: PatchText) -> None:
        self._latest = line
        role, text, start, file = line
        if role == "removed":  # the lines before and after it end up side by side
            return
        if role == "context":
            self._end_run()
            return
        if file is not self._file:
            self._file, self._parts = file, {}
        if role not in self._parts:
            if file.paths and "added" not in self._parts:  # even if nothing is added to it
                self._parts["added"] = self._part_of_file(file, "added")
            if role not in self._parts:
                self._parts[role] = self._part_of_file(file, role)
        part = self._parts[role]
        if part is not self._run:
            self._end_run()
            self._run = part
            part.pieces.append([])
        if role == "added" and (not self._kept or self._kept[-1].endswith("\n")):
            self._kept.append("+")
        self._kept.append(text)
        part.pieces[-1].append(text)
        if text:
            piece = PieceOfString(text, 0, 0, base=start, offsets=self._offsets)
            self._record.pieces.append((piece, part))

    def _part_of_file(self, file: PatchedFile, role: PartRole) -> CallPart:
        record, place = self._record, self._place
        if file.paths:
            kinds = EDITS if file.kind is None else frozenset([file.kind])
            if not self._names_all_files:
                return record.new_part(place, role, kinds, Holder(file.paths))
            part = CallPart(role, record.tool, kinds, (Holder(file.paths),), is_settled=True)
            return record.announce(part)
        if role != "added":
            return record.new_part(place, role, record.signature.kinds & EDITS)
        part = record.new_part(place, role, frozenset())
        operation = part.holders[-1].operation
        if len(place) == 1:
            part.kinds = frozenset(["edit"])
        elif operation:  # the Responses API says beside the diff what it is for
            part.kinds = frozenset([kind_of_operation(operation)])
        else:
            record.await_operation(part)
        return part

    def _end_run(self) -> None:
        if self._run is not None:
            safe = self._record.safe
            self._record.pieces.append((DerivedPiece("", safe, safe, final=True), self._run))
            self._run = None
