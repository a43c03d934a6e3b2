"""Reads the JSON of a tool call, while it streams, as what the call does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from streamhooks.calls import scripts
from streamhooks.calls.budget import Budget
from streamhooks.calls.known_tools import Signatures
from streamhooks.calls.scripts import InnerCall
from streamhooks.calls.shapes import Place, Role
from streamhooks.matching.json_escapes import JsonPiece, StringOffsets
from streamhooks.matching.json_reader import JsonReader
from streamhooks.policy.call_code import OpenCode
from streamhooks.policy.call_parts import CallPart
from streamhooks.policy.call_patch import OpenPatch
from streamhooks.policy.call_record import BASH, EDITS, CallRecord, PieceOfString
from streamhooks.types.messages import compact_json


class CallReader:
    """After `feed` or `finish`, `record` has the text that is now known.

    Text that an edit removes or only quotes is left out. Code is given out as it stands, and when
    it has ended, what it does is given out too. With `holds_code`, the record's `safe` stays in
    front of it until then.
    """

    def __init__(
        self, tool: str, signatures: Signatures, *, holds_code: bool, budget: Budget | None = None
    ) -> None:
        self.record = CallRecord(tool, signatures, budget or Budget())
        self._holds_code = holds_code
        self._json = JsonReader()
        self._only_views = False
        # Of the string that is open.
        self._place: Place = ()
        self._role: Role | None = None
        self._offsets = StringOffsets()
        self._part: CallPart | None = None
        self._patch: OpenPatch | None = None
        self._code: OpenCode | None = None  # which in a list of words outlasts the string

    def feed(self, text: str) -> Sequence[CallPart]:
        """Return the parts that are new, or that have got a path or a kind."""
        record = self.record
        if self._role is None:
            return self._read_pieces(text)
        more = self._json.read_within_string(text, self._offsets)
        if more is None:
            return self._read_pieces(text)
        if self._patch is not None:
            return self._continue_patch(self._patch, more)
        if self._part is None:
            more = ""
        elif more:
            self._part.pieces[0].append(more)
        record.more = more
        if self._code is None:
            record.safe = self._json.safe
        else:
            self._code.watch_for_a_patch(more)
            record.safe = self._safe()
        return ()

    def finish(self) -> Sequence[CallPart]:
        record = self.record
        record.begin_pieces()
        for piece in self._json.finish():
            self._take(piece)
        if self._role is not None:  # the call was cut off
            self._take(JsonPiece("", self._json.safe, self._json.safe, True, self._place))
        self._end_code()
        record.settle()
        record.safe = self._json.safe
        return record.changed

    def _read_pieces(self, text: str) -> Sequence[CallPart]:
        record = self.record
        record.begin_pieces()
        if not record.parts:  # it stands for the call itself, which may have no string at all
            record.announce(CallPart("other", record.tool, is_settled=True))
        for piece in self._json.feed(text):
            self._take(piece)
        record.safe = self._safe()
        return record.changed

    def _continue_patch(self, patch: OpenPatch, more: str) -> Sequence[CallPart]:
        record = self.record
        record.more = patch.continue_line(more)
        if record.more is not None:
            record.safe = self._json.safe
            return ()
        record.begin_pieces()
        patch.feed(more)
        record.safe = patch.safe
        return record.changed

    def _safe(self) -> int:
        if (code := self._code) is not None:
            if self._holds_code or code.role == "javascript":
                return code.start
            if code.hint_at is not None:
                return code.hint_at
        return self._json.safe if self._patch is None else self._patch.safe

    def _take(self, piece: JsonPiece) -> None:
        if self._role is None:
            self._begin_string(piece)
        base = self._offsets.length
        self._offsets.add(piece)
        if self._patch is not None:
            self._patch.feed(piece.text)
        elif (part := self._part) is not None:
            part.pieces[0].append(piece.text)
            given = PieceOfString(piece.text, 0, 0, piece.final, base=base, offsets=self._offsets)
            self.record.pieces.append((given, part))
            if self._code is not None:
                self._code.watch_for_a_patch(piece.text)
        if piece.final:
            self._end_string()

    def _begin_string(self, piece: JsonPiece) -> None:
        place = self._place = piece.path
        role = self._role = self.record.signature.role_at(place)
        self._offsets = StringOffsets()
        is_word = role == "command" and scripts.is_argument_list(place)
        if self._code is not None and not (is_word and place[:-1] == self._code.place):
            self._end_code()
        if role in ("patch", "input"):
            self._patch = OpenPatch(self.record, place, self._offsets, is_certain=role == "patch")
        elif role != "old":
            self._part = self._part_for(role)
            self._part.pieces.append([])
        if self._part is not None and role in ("command", "javascript", "edits"):
            if self._code is None:
                code_place = place[:-1] if is_word else place
                self._code = OpenCode(self.record, code_place, role, piece.start, self._parts_of)
            self._code.begin_word(self._part, piece.start, self._offsets)

    def _part_for(self, role: Role) -> CallPart:
        record, place = self.record, self._place
        edits = record.signature.kinds & EDITS
        match role:
            case "content" | "new":
                kind = record.signature.edit_kind(role)
                part = record.new_part(place, "added", frozenset([kind]))
                # An unknown tool's `content` is an edit only once the call names a file.
                if not edits and next(part.paths, None) is None:
                    record.await_path(part, kind)
                part.is_guessed = role == "content" and not edits
                return part
            case "command":
                return record.new_part(place, "command", BASH)
            case "note":
                return record.new_part(place, "note", frozenset())
            case "path":  # it gets its path when that is whole
                return CallPart("path", record.tool, frozenset() if self._only_views else edits)
            case "operation":
                return record.new_part(place, "note" if edits else "other", frozenset())
        return record.new_part(place, "other", edits)

    def _end_string(self) -> None:
        part, role, patch = self._part, self._role, self._patch
        self._part = self._role = self._patch = None
        if patch is not None:
            patch.finish()
        elif part is not None and role == "path":
            self.record.learn_path(self._place, part)
        elif part is not None and role == "operation":
            self.record.learn_operation(part)
        elif self._code is not None and self._code.place == self._place:
            self._end_code()
        elif part is not None and self._place == ("command",):  # of Anthropic's text editor
            self._only_views = part.texts == ["view"]

    def _end_code(self) -> None:
        code, self._code = self._code, None
        if code is not None:
            code.finish()

    def _parts_of(self, calls: Iterable[InnerCall]) -> Iterator[CallPart]:
        for name, arguments in calls:
            reader = CallReader(
                name, self.record.signatures, holds_code=False, budget=self.record.budget
            )
            reader.feed(compact_json(arguments))
            reader.finish()
            # Code with a patch in it is there a second time, without the patch's old lines.
            unsure = reader.record.unsure_from
            yield from (part for part in reader.record.parts if part not in unsure)
