"""Reads a script, a list of words, JavaScript or JSON in a call's arguments, once it is whole."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from streamhooks.calls import scripts
from streamhooks.calls.command import Script
from streamhooks.calls.scripts import InnerCall
from streamhooks.calls.shapes import Place, Role, decoded_edits
from streamhooks.errors import ConfigError
from streamhooks.matching.json_escapes import StringOffsets
from streamhooks.policy.call_parts import CallPart, Holder
from streamhooks.policy.call_record import BASH, EDITS, CallRecord, DerivedPiece


class OpenCode:
    """`place` is that of the string, or of the list. `parts_of` reads the calls that code makes."""

    def __init__(
        self,
        record: CallRecord,
        place: Place,
        role: Role,
        start: int,
        parts_of: Callable[[Iterable[InnerCall]], Iterator[CallPart]],
    ) -> None:
        self.place = place
        self.role = role
        self.start = start
        self.hint_at: int | None = None  # from here on, it may have lines that a patch removes
        self._record = record
        self._parts_of = parts_of
        self._words: list[CallPart] = []
        self._offsets = StringOffsets()  # of the last word
        self._tail = ""

    def begin_word(self, part: CallPart, start: int, offsets: StringOffsets) -> None:
        self._words.append(part)
        self._offsets = offsets
        self._tail = ""
        if self.role == "edits":
            self.hint_at = start
        if self.hint_at is not None:
            self._record.unsure_from[part] = self.hint_at

    def watch_for_a_patch(self, text: str) -> None:
        """Take more of the last word, after its offsets have been told of it."""
        if self.hint_at is not None:
            return
        text = self._tail + text
        self._tail = text[-scripts.LONGEST_HINT :]
        if hint := scripts.PATCH_HINT.search(text):
            self.hint_at = self._offsets.raw_end(self._offsets.length - len(text) + hint.end())
            self._record.unsure_from[self._words[-1]] = self.hint_at

    def finish(self) -> None:
        """Give out what the code does."""
        record = self._record
        span = self.start, self._offsets.raw_end(self._offsets.length)
        words = [part.texts[0] for part in self._words]
        readers = {"javascript": self._read_javascript, "edits": self._read_edits}
        for part in readers.get(self.role, self._read_script)(words):
            part.is_derived, part.span = True, span
            # The paths beside a command are its paths too, and may be still to come.
            part.is_settled = part.holders != self._words[0].holders
            if not part.is_settled:
                for holder in part.holders:
                    holder.parts.append(part)
            record.announce(part)
            record.pieces += [(DerivedPiece(text, *span, True), part) for text in part.texts]

    def _read_script(self, words: list[str]) -> Iterator[CallPart]:
        try:
            script = scripts.read_words(words, self._record.budget)
        except ConfigError:  # there is no parser, and rules that were written without it must work
            script = Script(unparsed=tuple(words))
        calls = [*map(scripts.patch_call, script.patches)]
        calls += [call for text in script.unparsed for call in scripts.guessed_calls(text)]
        whole = CallPart("command", self._record.tool, BASH, self._words[0].holders, script=script)
        if self.hint_at is not None:
            patches = [call.arguments["input"] for call in calls if call.name]
            words = [scripts.without_old_lines(word, patches) for word in words]
            places = [(*self.place, number) for number in range(len(words))]
            self._record.without_old_lines[self.place] = words[0]
            self._record.without_old_lines |= zip(places, words, strict=True)
            whole.pieces += [[word] for word in words]
        # To the shell, a line that ends in a backslash is one with the next.
        whole.pieces += [[word.replace("\\\n", "")] for word in words if "\\\n" in word]
        if len(words) > 1:
            whole.pieces.append([scripts.as_script(words)])
        yield whole
        for edit in script.edits:
            # The file may be new or not, so this is a write and an edit.
            holders = (Holder([edit.path]),)
            yield CallPart("path", self._record.tool, EDITS, holders, pieces=[[edit.path]])
            yield CallPart("added", self._record.tool, EDITS | BASH, holders, pieces=[[edit.added]])
        for part in self._parts_of(calls):
            part.kinds |= BASH
            yield part

    def _read_javascript(self, words: list[str]) -> Iterator[CallPart]:
        (text,) = words
        try:
            found = list(scripts.inner_calls(text, self._record.signatures))
        except ConfigError:
            found = [InnerCall("bash", {"command": scripts.roughly_decoded(text)})]
        parts = list(self._parts_of(call for call in found if isinstance(call, InnerCall)))
        for script in found:
            if isinstance(script, Script):
                parts.append(CallPart("command", self._record.tool, BASH, script=script))
        if self.hint_at is not None:
            bare = scripts.without_literals(text)
            parts.append(CallPart("other", self._record.tool, pieces=[[bare]]))
            texts = (text for part in parts for text in part.texts)
            self._record.without_old_lines[self.place] = "\n".join(texts)
        yield from parts

    def _read_edits(self, words: list[str]) -> Iterator[CallPart]:
        call = InnerCall(self._record.tool, {"edits": decoded_edits(words[0])})
        parts = list(self._parts_of([call]))
        texts = (text for part in parts for text in part.texts)
        self._record.without_old_lines[self.place] = "\n".join(texts)
        for part in parts:
            if next(part.paths, None) is None:
                part.holders = self._words[0].holders
            yield part
