"""Writes the plugins' changes to a request back into the client's body.

`request_reader.py` says what entries, blocks and places are. Each part remembers its place, so
whatever the plugins leave alone goes upstream as it came, fields that we do not know included,
wherever they move it.
"""

from __future__ import annotations

from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import ClassVar

from streamhooks.errors import ConfigError
from streamhooks.loop.tool_hooks import WITHHELD
from streamhooks.relay.failures import Refusal
from streamhooks.relay.request_reader import Place, RequestReader, SystemText
from streamhooks.relay.system_prompt import taken_apart
from streamhooks.relay.unread_blocks import with_text_in
from streamhooks.types.messages import PLACE, Message, Part, TextPart
from streamhooks.types.request import Request
from streamhooks.types.tools import Tool
from streamhooks.wires.codec import Json, without, without_none
from streamhooks.wires.encoding import SAMPLING, with_extra
from streamhooks.wires.structure import asks_for_json

UNSIGNED = "streamhooks-unsigned"
"""Stands for the signature of reasoning that was cut or edited, so that we know it on return."""


@dataclass(slots=True)
class _EntryDraft:
    """The blocks of one entry to write. `number` is its number in the client's request, if any."""

    number: int | None
    role: str
    blocks: list[Json] = field(default_factory=list)


class RequestAdapter(RequestReader):
    """Converts between the body of one relayed request and a `Request`. Each API has a subclass.

    `request` is what the plugins see, and `body_for` writes their version of it back. If they
    change nothing and `is_as_sent` is true, the client's own bytes can go upstream.
    """

    #: Fields that change what a reply must be, and that only an upstream of this wire can honour.
    upstream_only_fields: ClassVar[tuple[str, ...]]

    @abstractmethod
    def _write_block(self, part: Part, role: str, old: Json) -> Json | None:
        """Write a new or changed part. `old` is the block that it was read from, or empty."""

    @abstractmethod
    def _write_entry(self, role: str, blocks: list[Json], old: Json) -> list[Json]:
        """Write a new or changed entry, as several if the API keeps its blocks apart."""

    @abstractmethod
    def _write_history(self, system: str | None, entries: list[Json]) -> Json:
        """Return the fields of the body that hold the system prompt and the entries."""

    @abstractmethod
    def _write_tool(self, tool: Tool, old: Json) -> Json:
        """Write a new or changed tool. `old` is the client's tool of that name, or empty."""

    def _without_output(self, result: Json) -> Json:
        """Return the block of a tool's result without all that the tool gave, images included."""
        return without(result, "content")

    def _tool_fields(self, entries: list[Json]) -> Json:
        """Return the fields of the body that hold these tools. `None` removes a field."""
        if entries:
            return {"tools": entries}
        return {"tools": None, "tool_choice": None, "parallel_tool_calls": None}

    def _setting_fields(self, changed: Json) -> Json:
        """Return the fields of the body that hold these changed settings."""
        return changed

    def enveloped(self, body: Json) -> Json:
        """Return what to post for a finished body, if the route wraps that in another object."""
        return body

    def body_for(self, request: Request) -> Json:
        """Return the client's body, changed where `request` differs from the one that was read."""
        system, system_drafts = self._draft_system(request.system)
        drafts = _with_system(system_drafts, self._draft_entries(request.messages))
        body = self.body | self._write_history(system, self._write_drafts(drafts))
        body |= self._setting_fields(self._changed_settings(request))
        if request.tools != self.outline.tools:
            body |= self._tool_fields(self._write_tools(request.tools))
        body = with_extra(without_none(body), request)
        self.refuse_uncheckable(body)
        return body

    def _changed_settings(self, request: Request) -> Json:
        """Return the settings that the plugins changed, under the names that the client used."""
        changed: Json = {}
        for name in SAMPLING:
            value = getattr(request, name)
            if value == getattr(self.outline, name):
                continue
            if name not in self.setting_names:
                raise ConfigError(f"a plugin set {name}, which this API does not have")
            keys = self.setting_names[name]
            key = next((key for key in keys if key in self._settings()), keys[0])
            changed[key] = None if value == () else value
        return changed

    def _write_tools(self, tools: Sequence[Tool]) -> list[Json]:
        old_by_name = {tool.name: (raw, tool) for raw, tool in self._tools if tool}
        written = [raw for raw, tool in self._tools if tool is None]
        for tool in tools:
            raw, old_tool = old_by_name.get(tool.name, ({}, None))
            written.append(raw if tool == old_tool else self._write_tool(tool, raw))
        return written

    def _draft_system(self, system: str | None) -> tuple[str | None, list[_EntryDraft]]:
        """Return the string that goes beside the history, and the entries that open it."""
        drafts = {number: _EntryDraft(number, "system") for number in self._system_entries}
        if system == self.outline.system:
            for number, draft in drafts.items():
                draft.blocks = [block.raw for block in self._blocks_of(number)]
            return self._system_prompt(), list(drafts.values())
        if not self._system_texts:
            return system, []
        beside = None
        for place, text, raw in _changed_system(system or "", self._system_texts):
            if place is None:
                beside = text
            elif block := self._write_block(TextPart(text=text), "system", raw):
                drafts[place[0]].blocks.append(block)
        return beside, list(drafts.values())

    def _write_drafts(self, drafts: list[_EntryDraft]) -> list[Json]:
        entries = []
        for draft in drafts:
            old = {} if draft.number is None else self._entries[draft.number]
            if self._is_unchanged(draft):
                entries.append(old)
            elif blocks := [block for block in draft.blocks if block]:
                entries += self._write_entry(draft.role, blocks, old)
        return entries

    def _draft_entries(self, messages: Sequence[Message]) -> list[_EntryDraft]:
        """Group the parts by the entry that they came from.

        A new part joins the part before it, or begins a new entry if it is first in its message.
        """
        drafts: list[_EntryDraft] = []
        for message in messages:
            for position, part in enumerate(message.content):
                place = self._place_of(part)
                if place is None:
                    if position == 0:
                        drafts.append(_EntryDraft(None, message.role))
                elif not drafts or drafts[-1].number != place[0]:
                    drafts.append(_EntryDraft(place[0], message.role))
                drafts[-1].blocks += self._blocks_for(part, message.role, place)
        return drafts

    def _place_of(self, part: Part) -> Place | None:
        """Return where a part stood in the client's request, or `None` if it is new."""
        place = (part.provider_data or {}).get(PLACE)
        if place and tuple(place) in self._parts:
            return tuple(place)
        return None

    def _is_unchanged(self, draft: _EntryDraft) -> bool:
        if draft.number is None:
            return False
        read = self._blocks_of(draft.number)
        return draft.role == read[0].role and draft.blocks == [block.raw for block in read]

    def _blocks_for(self, part: Part, role: str, place: Place | None) -> list[Json]:
        """Return the client's own block if the part is unchanged, and otherwise write one."""
        blocks: list[Json] = []
        old: Json = {}
        if place is not None:
            number, position = place
            read = self._blocks_of(number)[position]
            if part is self._parts[place] or part == self._parts[place]:
                return [read.raw]
            if (part.provider_data or {}).get(WITHHELD):
                old = self._without_output(read.raw)
            elif read.part is not None:
                old = read.raw
            elif not getattr(self._parts[place], "text", ""):  # text was added to an empty stand-in
                blocks.append(read.raw)
            elif isinstance(part, TextPart) and (changed := with_text_in(read.raw, part.text)):
                return [changed]
        if written := self._write_block(part, role, old):
            blocks.append(written)
        return blocks

    def for_another_wire(self) -> Request:
        """Return the request for a provider that will see only it, and not the client's body.

        Raise `Refusal` if that would lose something that matters.
        """
        tool_choice = self._tool_choice()
        features = self._upstream_only_features()
        if tool_choice not in ("auto", "none"):
            features.append("this `tool_choice`")
        if features:
            raise Refusal(f"{features[0]} needs a proxy with an upstream of this API")
        if tool_choice == "none":
            return self.request.model_copy(update={"tools": ()})
        return self.request

    def _tool_choice(self) -> object:
        choice = self.body.get("tool_choice") or "auto"
        return choice.get("type") if isinstance(choice, dict) else choice

    def _upstream_only_features(self) -> list[str]:
        """Describe the blocks, tools and fields of the body that a `Request` cannot express."""
        entries = map(self._blocks_of, range(len(self._entries)))
        blocks = [block for block in chain.from_iterable(entries) if block.raw]
        unread = [block.raw for block in blocks if block.part is None or block.is_stand_in]
        unread += [raw for raw, tool in self._tools if tool is None]
        # Gemini has no `type`, and tells the kind by the name of a field.
        kinds = [raw.get("type") or next(iter(raw), None) for raw in unread]
        features = [f"a block or tool of type {kind!r}" for kind in kinds]
        features += [f"`{name}`" for name in self.upstream_only_fields if self.body.get(name)]
        if asks_for_json(self.body):
            features.append("structured output")
        return features


def _changed_system(system: str, old: Sequence[SystemText]) -> Iterator[SystemText]:
    """Give each piece of a changed system prompt the place and the fields of those it replaces."""
    for text, numbers in taken_apart(system, [each.text for each in old]):
        replaced = [old[number] for number in numbers]
        if same := next((each for each in replaced if each.text == text), None):
            yield same
        elif text.strip():  # a provider may refuse a block without text
            fields = {key: value for each in replaced for key, value in each.raw.items()}
            yield SystemText(replaced[0].place, text, fields)


def _with_system(system: list[_EntryDraft], others: list[_EntryDraft]) -> list[_EntryDraft]:
    """Put the system prompt first, but after any entry that the client had before it."""
    waiting = deque(others)
    drafts = []
    for draft in system:
        assert draft.number is not None
        while waiting and waiting[0].number is not None and waiting[0].number < draft.number:
            drafts.append(waiting.popleft())
        drafts.append(draft)
    return [*drafts, *waiting]
