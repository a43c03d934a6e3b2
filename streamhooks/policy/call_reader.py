"""Reads the JSON of a tool call, while it streams, as what the call does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from streamhooks.calls import scripts
from streamhooks.calls.command import Script
from streamhooks.calls.known_tools import Signatures
from streamhooks.calls.patches import PatchedFile, PatchReader, PatchText
from streamhooks.calls.scripts import InnerCall
from streamhooks.calls.shapes import (
    Place,
    Role,
    decoded_edits,
    folded,
    kind_of_operation,
    objects_around,
)
from streamhooks.errors import ConfigError
from streamhooks.matching.json_reader import JsonPiece, JsonReader
from streamhooks.matching.pieces import OffsetMap, Piece
from streamhooks.policy.call_parts import CallPart, Holder, PartRole
from streamhooks.types.messages import compact_json

_BASH = frozenset(["bash"])
_EDITS = frozenset(["write", "edit"])
# A tool that takes its patch under one of these keys takes no path beside it.
_WHOLE_PATCH_KEYS = ("input", "patchtext")


@dataclass(slots=True)
class _PieceOfString(Piece):
    """Text from `base` on of a decoded string, whose `offsets` lead back to the JSON."""

    base: int = field(kw_only=True)
    offsets: OffsetMap = field(kw_only=True)

    def in_step_from(self) -> None:
        return None

    def raw_start(self, offset: int) -> int:
        return self.offsets.raw_start(self.base + offset)

    def raw_end(self, offset: int) -> int:
        return self.offsets.raw_end(self.base + offset)


@dataclass(slots=True)
class _DerivedPiece(Piece):
    """It stands for all of the code that it was worked out from, even if they are equally long."""

    def in_step_from(self) -> None:
        return None


@dataclass(slots=True)
class _OpenPatch:
    reader: PatchReader
    is_whole: bool  # its headers name all of its files
    offsets: OffsetMap = field(default_factory=OffsetMap)
    file: PatchedFile | None = None
    parts: dict[str, CallPart] = field(default_factory=dict)  # of that file, by role
    run: CallPart | None = None  # the part whose text is open
    kept: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _OpenCode:
    """A script, a list of words, JavaScript or JSON, which is understood only when it is whole."""

    place: Place  # of the string, or of the list
    role: Role
    start: int
    end: int
    words: list[CallPart] = field(default_factory=list)
    tail: str = ""
    hint_at: int | None = None  # from here on, it may have lines that a patch removes


class CallReader:
    """After `feed` or `finish`, `pieces` has the text that is now known, each with its part.

    `changed` then has the parts that are new, or that have got a path or a kind. Text that an edit
    removes or only quotes is left out. Code is given out as it stands, and when it has ended, what
    it does is given out too. With `holds_code`, `safe` stays in front of it until then.
    """

    def __init__(self, tool: str, signatures: Signatures, *, holds_code: bool) -> None:
        self.safe = 0
        self.pieces: list[tuple[Piece, CallPart]] = []
        self.changed: list[CallPart] = []
        self.parts: list[CallPart] = []
        #: For each string that has a patch, its text without the old lines.
        self.without_old_lines: dict[Place, str] = {}
        #: For code, the offset from which a match may lie in an old line, and does not count.
        self.unsure_from: dict[CallPart, int] = {}
        self._tool = tool.lower()
        self._signatures = signatures
        self.signature = signatures.of(tool)
        self._holds_code = holds_code
        self._json = JsonReader()
        self._holders: defaultdict[Place, Holder] = defaultdict(Holder)
        self._awaiting_kind: dict[CallPart, str] = {}  # with the kind that a path will give it
        self._awaiting_operation: set[CallPart] = set()
        self._only_views = False
        self._place: Place = ()
        self._role: Role | None = None  # of the string that is open
        self._part: CallPart | None = None
        self._patch: _OpenPatch | None = None
        self._code: _OpenCode | None = None

    def feed(self, text: str) -> None:
        self.pieces, self.changed = [], []
        if not self.parts:  # it stands for the call itself, which may have no string at all
            self._announced(CallPart("other", self._tool, is_settled=True))
        within_string = self._json.read_within_string(text)
        for piece in [within_string] if within_string else self._json.feed(text):
            self._take(piece)
        self.safe = self._safe()

    def finish(self) -> None:
        self.pieces, self.changed = [], []
        for piece in self._json.finish():
            self._take(piece)
        if self._role is not None:  # the call was cut off
            self._take(JsonPiece("", self._json.safe, self._json.safe, True, self._place))
        self._end_code()
        for part in list(self._awaiting_operation):
            self._set_operation(part, "")
        for holder in self._holders.values():
            if len(holder.paths).bit_count() > 1:
                self.changed += holder.parts
        self.safe = self._json.safe

    def _safe(self) -> int:
        if (code := self._code) is not None:
            if self._holds_code or code.role == "javascript":
                return code.start
            if code.hint_at is not None:
                return code.hint_at
        patch = self._patch
        if patch is not None and patch.reader.safe < patch.offsets.length:
            return patch.offsets.raw_start(patch.reader.safe)
        return self._json.safe

    # Strings.

    def _take(self, piece: JsonPiece) -> None:
        if self._role is None:
            self._begin_string(piece)
        if self._patch is not None:
            self._take_patch(self._patch, piece)
        elif (part := self._part) is not None:
            part.pieces[0].append(piece.text)
            self.pieces.append((piece, part))
            if self._code is not None:
                self._take_code(self._code, piece, part)
        if piece.final:
            self._end_string()

    def _begin_string(self, piece: JsonPiece) -> None:
        place = self._place = piece.path
        role = self._role = self.signature.role_at(place)
        is_word = role == "command" and scripts.is_argument_list(place)
        if self._code is not None and not (is_word and place[:-1] == self._code.place):
            self._end_code()
        if role in ("patch", "input"):
            reader = PatchReader(is_certain=role == "patch")
            self._patch = _OpenPatch(reader, folded(str(place[-1])) in _WHOLE_PATCH_KEYS)
        elif role != "old":
            self._part = self._part_for(role)
            self._part.pieces.append([])
        if self._part is not None and role in ("command", "javascript", "edits"):
            if self._code is None:
                code_place = place[:-1] if is_word else place
                self._code = _OpenCode(code_place, role, piece.start, piece.end)
            if role == "edits":
                self._code.hint_at = piece.start
            self._code.words.append(self._part)

    def _part_for(self, role: Role) -> CallPart:
        edits = self.signature.kinds & _EDITS
        match role:
            case "content" | "new":
                part = self._added(self.signature.edit_kind(role))
                part.is_guessed = role == "content" and not edits
                return part
            case "command":
                return self._new_part("command", _BASH)
            case "note":
                return self._new_part("note", frozenset())
            case "path":  # it gets its path when that is whole
                return CallPart("path", self._tool, frozenset() if self._only_views else edits)
            case "operation":
                return self._new_part("note" if edits else "other", frozenset())
        return self._new_part("other", edits)

    def _added(self, kind: str) -> CallPart:
        """An unknown tool's `content` is an edit only once the call names a file."""
        part = self._new_part("added", frozenset([kind]))
        if not self.signature.kinds & _EDITS and next(part.paths, None) is None:
            part.kinds = frozenset()
            self._awaiting_kind[part] = kind
        return part

    def _new_part(self, role: PartRole, kinds: frozenset[str], *own: Holder) -> CallPart:
        around = [self._holders[place] for place in objects_around(self._place)]
        part = CallPart(role, self._tool, kinds, (*own, *around))
        for holder in around:
            holder.parts.append(part)
        return self._announced(part)

    def _announced(self, part: CallPart) -> CallPart:
        self.parts.append(part)
        self.changed.append(part)
        return part

    def _end_string(self) -> None:
        part, role = self._part, self._role
        self._part = self._role = self._patch = None
        if part is not None and role == "path":
            self._learn_path(part)
        elif part is not None and role == "operation":
            holder = part.holders[-1]
            holder.operation = part.texts[0]
            for other in self._awaiting_operation.intersection(holder.parts):
                self._set_operation(other, holder.operation)
        elif self._code is not None and self._code.place == self._place:
            self._end_code()
        elif part is not None and self._place == ("command",):  # of Anthropic's text editor
            self._only_views = part.texts == ["view"]

    def _learn_path(self, part: CallPart) -> None:
        part.holders = (Holder(part.texts),)
        part.is_settled = True
        self._announced(part)
        holder = self._holders[objects_around(self._place)[-1]]
        holder.paths += part.texts
        # Telling every part of every path would take quadratic time. `finish` catches up.
        if len(holder.paths).bit_count() == 1:
            self.changed += holder.parts
        if len(holder.paths) == 1:
            for other in holder.parts:
                if kind := self._awaiting_kind.pop(other, None):
                    other.kinds = frozenset([kind])

    def _set_operation(self, part: CallPart, operation: str) -> None:
        self._awaiting_operation.discard(part)
        part.kinds = frozenset([kind_of_operation(operation)])
        self.changed.append(part)

    # Patches.

    def _take_patch(self, patch: _OpenPatch, piece: JsonPiece) -> None:
        patch.offsets.add(piece)
        for text in patch.reader.feed(piece.text):
            self._take_line(patch, text)
        if piece.final:
            for text in patch.reader.finish():
                self._take_line(patch, text)
            self._end_run(patch)
            self.without_old_lines[self._place] = "".join(patch.kept)

    def _take_line(self, patch: _OpenPatch, text: PatchText) -> None:
        if text.role == "removed":  # the lines before and after it end up side by side
            return
        if text.role == "context":
            self._end_run(patch)
            return
        if text.file is not patch.file:
            patch.file, patch.parts = text.file, {}
        if text.role not in patch.parts:
            if text.file.paths and "added" not in patch.parts:  # even if nothing is added to it
                patch.parts["added"] = self._part_of_file(patch, text.file, "added")
            if text.role not in patch.parts:
                patch.parts[text.role] = self._part_of_file(patch, text.file, text.role)
        part = patch.parts[text.role]
        if part is not patch.run:
            self._end_run(patch)
            patch.run = part
            part.pieces.append([])
        if text.role == "added" and (not patch.kept or patch.kept[-1].endswith("\n")):
            patch.kept.append("+")
        patch.kept.append(text.text)
        part.pieces[-1].append(text.text)
        if text.text:
            piece = _PieceOfString(text.text, 0, 0, base=text.start, offsets=patch.offsets)
            self.pieces.append((piece, part))

    def _part_of_file(self, patch: _OpenPatch, file: PatchedFile, role: PartRole) -> CallPart:
        if file.paths:
            kinds = _EDITS if file.kind is None else frozenset([file.kind])
            if not patch.is_whole:
                return self._new_part(role, kinds, Holder(file.paths))
            part = CallPart(role, self._tool, kinds, (Holder(file.paths),), is_settled=True)
            return self._announced(part)
        if role != "added":
            return self._new_part(role, self.signature.kinds & _EDITS)
        part = self._new_part(role, frozenset())
        operation = part.holders[-1].operation
        if len(self._place) == 1:
            part.kinds = frozenset(["edit"])
        elif operation:  # the Responses API says beside the diff what it is for
            part.kinds = frozenset([kind_of_operation(operation)])
        else:
            self._awaiting_operation.add(part)
        return part

    def _end_run(self, patch: _OpenPatch) -> None:
        if patch.run is not None:
            self.pieces.append((_DerivedPiece("", self.safe, self.safe, final=True), patch.run))
            patch.run = None

    # Code.

    def _take_code(self, code: _OpenCode, piece: JsonPiece, part: CallPart) -> None:
        code.end = piece.end
        if code.hint_at is None:
            text = code.tail + piece.text
            if hint := scripts.PATCH_HINT.search(text):
                code.hint_at = piece.raw_end(hint.end() - len(code.tail))
            code.tail = "" if piece.final else text[-scripts.LONGEST_HINT :]
        if code.hint_at is not None:
            self.unsure_from[part] = code.hint_at

    def _end_code(self) -> None:
        code, self._code = self._code, None
        if code is None:
            return
        words = [part.texts[0] for part in code.words]
        readers = {"javascript": self._read_javascript, "edits": self._read_edits}
        for part in readers.get(code.role, self._read_script)(code, words):
            part.is_derived, part.span = True, (code.start, code.end)
            # The paths beside a command are its paths too, and may be still to come.
            part.is_settled = part.holders != code.words[0].holders
            if not part.is_settled:
                for holder in part.holders:
                    holder.parts.append(part)
            self._announced(part)
            self.pieces += [(_DerivedPiece(text, *part.span, True), part) for text in part.texts]

    def _read_script(self, code: _OpenCode, words: list[str]) -> Iterator[CallPart]:
        try:
            script = scripts.read_words(words)
        except ConfigError:  # there is no parser, and rules that were written without it must work
            script = Script(unparsed=tuple(words))
        calls = [*map(scripts.patch_call, script.patches)]
        calls += [call for text in script.unparsed for call in scripts.guessed_calls(text)]
        whole = CallPart("command", self._tool, _BASH, code.words[0].holders, script=script)
        if code.hint_at is not None:
            patches = [call.arguments["input"] for call in calls if call.name]
            words = [scripts.without_old_lines(word, patches) for word in words]
            places = [(*code.place, number) for number in range(len(words))]
            self.without_old_lines |= zip([code.place, *places], [words[0], *words], strict=True)
            whole.pieces += [[word] for word in words]
        # To the shell, a line that ends in a backslash is one with the next.
        whole.pieces += [[word.replace("\\\n", "")] for word in words if "\\\n" in word]
        if len(words) > 1:
            whole.pieces.append([scripts.as_script(words)])
        yield whole
        for edit in script.edits:
            # The file may be new or not, so this is a write and an edit.
            holders = (Holder([edit.path]),)
            yield CallPart("path", self._tool, _EDITS, holders, pieces=[[edit.path]])
            yield CallPart("added", self._tool, _EDITS | _BASH, holders, pieces=[[edit.added]])
        for part in self._parts_of(calls):
            part.kinds |= _BASH
            yield part

    def _read_javascript(self, code: _OpenCode, words: list[str]) -> Iterator[CallPart]:
        (text,) = words
        try:
            found = list(scripts.inner_calls(text, self._signatures))
        except ConfigError:
            found = [InnerCall("bash", {"command": scripts.roughly_decoded(text)})]
        parts = list(self._parts_of(call for call in found if isinstance(call, InnerCall)))
        for script in found:
            if isinstance(script, Script):
                parts.append(CallPart("command", self._tool, _BASH, script=script))
        if code.hint_at is not None:
            bare = scripts.without_literals(text)
            parts.append(CallPart("other", self._tool, pieces=[[bare]]))
            texts = (text for part in parts for text in part.texts)
            self.without_old_lines[code.place] = "\n".join(texts)
        yield from parts

    def _read_edits(self, code: _OpenCode, words: list[str]) -> Iterator[CallPart]:
        parts = list(self._parts_of([InnerCall(self._tool, {"edits": decoded_edits(words[0])})]))
        self.without_old_lines[code.place] = "\n".join(text for p in parts for text in p.texts)
        for part in parts:
            if next(part.paths, None) is None:
                part.holders = code.words[0].holders
            yield part

    def _parts_of(self, calls: Iterable[InnerCall]) -> Iterator[CallPart]:
        for name, arguments in calls:
            reader = CallReader(name, self._signatures, holds_code=False)
            reader.feed(compact_json(arguments))
            reader.finish()
            # Code with a patch in it is there a second time, without the patch's old lines.
            yield from (part for part in reader.parts if part not in reader.unsure_from)
