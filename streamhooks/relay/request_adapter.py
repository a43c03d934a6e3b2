"""Shows a client's request to the plugins, and writes their changes back into it.

In every API the history is a list of *entries*, such as messages, and an entry holds *blocks*, such
as a text or a call. Each block is read into one of our parts, which remembers its *place*: the
number of its entry, and its position there. So whatever the plugins leave alone goes upstream as it
came, fields that we do not know included, wherever they move it.

The system prompt is `Request.system` in every API. It is made of the field beside the history, if
there is one, and of the system messages that open the history. Later ones stay messages.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import Any, ClassVar, NamedTuple, TypeAlias

from streamhooks.errors import ConfigError
from streamhooks.loop.tool_hooks import WITHHELD
from streamhooks.relay.failures import Refusal, malformed
from streamhooks.relay.system_prompt import joined, taken_apart
from streamhooks.relay.unread_blocks import text_in, with_text_in
from streamhooks.types.messages import PLACE, Message, Part, TextPart
from streamhooks.types.reply_format import reply_schema_in
from streamhooks.types.request import Request
from streamhooks.types.tools import Tool
from streamhooks.wires.codec import Json, without, without_none
from streamhooks.wires.encoding import SAMPLING, with_extra
from streamhooks.wires.structure import asks_for_json

UNSIGNED = "streamhooks-unsigned"
"""Stands for the signature of reasoning that was cut or edited, so that we know it on return."""

_Place: TypeAlias = tuple[int, int]


class ReadBlock(NamedTuple):
    """A block as the client sent it, and as the plugins see it.

    `part` is `None` if we cannot read the block. The plugins then see any text that it holds in its
    place. An entry without content is read as one empty block, so that it has a place too.

    A part `is_stand_in` if it only shows the text of a block that we have no part for, such as a
    document. Its changes can be written back, but no other API could be given it.
    """

    role: str
    raw: Json
    part: Part | None
    is_stand_in: bool = False


class _SystemText(NamedTuple):
    """A piece of the system prompt. `place` is `None` for the string beside the history."""

    place: _Place | None
    text: str
    raw: Json


@dataclass(slots=True)
class _EntryDraft:
    """The blocks of one entry to write. `number` is its number in the client's request, if any."""

    number: int | None
    role: str
    blocks: list[Json] = field(default_factory=list)


class RequestAdapter(ABC):
    """Converts between the body of one relayed request and a `Request`. Each API has a subclass.

    `request` is what the plugins see, and `body_for` writes their version of it back. If they
    change nothing and `is_as_sent` is true, the client's own bytes can go upstream. The
    constructor raises `Refusal` for a body that is malformed, or whose reply could not be checked.
    """

    #: Our name for each setting, and the wire's names, the preferred one first.
    setting_names: ClassVar[Mapping[str, tuple[str, ...]]]
    #: Fields that change what a reply must be, and that only an upstream of this wire can honour.
    upstream_only_fields: ClassVar[tuple[str, ...]]

    def __init__(self, body: Json) -> None:
        self.body = body
        self.refuse_uncheckable(body)
        try:
            given = self._history_entries()
            self._entries = self._without_unsigned(given)
            self.is_as_sent = self._entries == given
            self._blocks = [list(self._read_entry(entry)) for entry in self._entries]
            self._system_entries = list(self._find_system_entries())
            self._system_texts = list(self._read_system_texts())
            self._tools = [(raw, self._read_tool(raw)) for raw in self._tool_entries()]
            self._parts: dict[_Place, Part] = {}
            self.request = self._read_request()
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
            raise malformed("the request's messages or tools are not in this API's shape") from None

    @abstractmethod
    def refuse_uncheckable(self, body: Json) -> None:
        """Raise `Refusal` if the body asks for a reply that the plugins could not check."""

    @abstractmethod
    def _history_entries(self) -> list[Json]:
        """Return the history, with the system prompt as an entry if it is not a plain string."""

    def _system_prompt(self) -> str | None:
        """Return the system prompt, if the body has it as a plain string beside the history."""
        return None

    def _without_unsigned(self, entries: list[Json]) -> list[Json]:
        """Drop the reasoning that we marked as `UNSIGNED`, which the upstream would refuse."""
        return entries

    @abstractmethod
    def _read_entry(self, entry: Json) -> Iterator[ReadBlock]:
        """Yield the blocks of an entry, at least one."""

    @abstractmethod
    def _read_tool(self, raw: Json) -> Tool | None:
        """Return `None` for a tool that is no function. It is hidden from the plugins, and kept."""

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

    def _tool_entries(self) -> list[Json]:
        """Return the tools, one in each entry."""
        return list(self.body.get("tools") or ())

    def _tool_fields(self, entries: list[Json]) -> Json:
        """Return the fields of the body that hold these tools. `None` removes a field."""
        if entries:
            return {"tools": entries}
        return {"tools": None, "tool_choice": None, "parallel_tool_calls": None}

    def _settings(self) -> Json:
        """Return the object that holds the sampling settings."""
        return self.body

    def _setting_fields(self, changed: Json) -> Json:
        """Return the fields of the body that hold these changed settings."""
        return changed

    def enveloped(self, body: Json) -> Json:
        """Return what to post for a finished body, if the route wraps that in another object."""
        return body

    def _read_request(self) -> Request:
        return Request.model_construct(
            messages=tuple(self._read_messages()),
            system=joined([each.text for each in self._system_texts]) or self._system_prompt(),
            tools=tuple(tool for _, tool in self._tools if tool),
            hidden_tools=self._hidden_tools(),
            relayed_schema=reply_schema_in(self.body),
            **self._read_settings(),
        )

    def _find_system_entries(self) -> Iterator[int]:
        """Yield the numbers of the system messages before the conversation that hold only text."""
        for number, blocks in enumerate(self._blocks):
            if _declares_tools(self._entries[number]):
                continue
            if blocks[0].role != "system":
                return
            if all(isinstance(block.part, TextPart) and not block.is_stand_in for block in blocks):
                yield number

    def _read_system_texts(self) -> Iterator[_SystemText]:
        if text := self._system_prompt():
            yield _SystemText(None, text, {})
        for number in self._system_entries:
            for position, block in enumerate(self._blocks[number]):
                if isinstance(block.part, TextPart) and block.part.text:
                    yield _SystemText((number, position), block.part.text, block.raw)

    def _hidden_tools(self) -> tuple[str, ...] | None:
        """Return `None` if tools may also be declared in the history or in a stored prompt."""
        in_history = any(map(_declares_tools, self._entries))
        if in_history or self.body.get("prompt"):
            return None
        hidden = (raw for raw, tool in self._tools if tool is None)
        return tuple(str(raw.get("name") or raw.get("type")) for raw in hidden)

    def _read_messages(self) -> list[Message]:
        # Neighbouring parts with the same key make one message.
        keyed_parts = []
        system_entries = set(self._system_entries)
        for number, blocks in enumerate(self._blocks):
            if number in system_entries:
                continue
            for position, block in enumerate(blocks):
                part = self._placed_part(block, (number, position))
                # One turn of the assistant may be several entries.
                key = (block.role, None if block.role == "assistant" else number)
                keyed_parts.append((key, part))
        return [
            Message.model_validate({"role": role, "content": [part for _, part in group]})
            for (role, _), group in groupby(keyed_parts, key=lambda pair: pair[0])
        ]

    def _placed_part(self, block: ReadBlock, place: _Place) -> Part:
        """Mark a block's part with its place, and keep it to tell later whether it was changed."""
        if not isinstance(block.raw, dict):
            raise TypeError("a block is not an object")
        # What the provider wrote must go back as it came, and holds nothing that it does not know.
        part = block.part or TextPart(text="" if block.role == "assistant" else text_in(block.raw))
        data = {**(part.provider_data or {}), PLACE: place}
        self._parts[place] = part.model_copy(update={"provider_data": data})
        return self._parts[place]

    def _read_settings(self) -> dict[str, Any]:
        given = self._settings()
        settings = {}
        for name, keys in self.setting_names.items():
            values = [given[key] for key in keys if given.get(key) is not None]
            if not values:
                continue
            # One that we would refuse, such as a top_k of -1, is for the upstream to judge.
            with suppress(ValueError):
                settings[name] = getattr(Request.model_validate({name: values[0]}), name)
        return settings

    def body_for(self, request: Request) -> Json:
        """Return the client's body, changed where `request` differs from the one that was read."""
        system, system_drafts = self._draft_system(request.system)
        drafts = _with_system(system_drafts, self._draft_entries(request.messages))
        body = self.body | self._write_history(system, self._write_drafts(drafts))
        body |= self._setting_fields(self._changed_settings(request))
        if request.tools != self.request.tools:
            body |= self._tool_fields(self._write_tools(request.tools))
        body = with_extra(without_none(body), request)
        self.refuse_uncheckable(body)
        return body

    def _changed_settings(self, request: Request) -> Json:
        """Return the settings that the plugins changed, under the names that the client used."""
        changed: Json = {}
        for name in SAMPLING:
            value = getattr(request, name)
            if value == getattr(self.request, name):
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
        if system == self.request.system:
            for number, draft in drafts.items():
                draft.blocks = [block.raw for block in self._blocks[number]]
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

    def _place_of(self, part: Part) -> _Place | None:
        """Return where a part stood in the client's request, or `None` if it is new."""
        place = (part.provider_data or {}).get(PLACE)
        if place and tuple(place) in self._parts:
            return tuple(place)
        return None

    def _is_unchanged(self, draft: _EntryDraft) -> bool:
        if draft.number is None:
            return False
        read = self._blocks[draft.number]
        return draft.role == read[0].role and draft.blocks == [block.raw for block in read]

    def _blocks_for(self, part: Part, role: str, place: _Place | None) -> list[Json]:
        """Return the client's own block if the part is unchanged, and otherwise write one."""
        blocks: list[Json] = []
        old: Json = {}
        if place is not None:
            number, position = place
            read = self._blocks[number][position]
            if part == self._parts[place]:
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
        blocks = [block for block in chain.from_iterable(self._blocks) if block.raw]
        unread = [block.raw for block in blocks if block.part is None or block.is_stand_in]
        unread += [raw for raw, tool in self._tools if tool is None]
        # Gemini has no `type`, and tells the kind by the name of a field.
        kinds = [raw.get("type") or next(iter(raw), None) for raw in unread]
        features = [f"a block or tool of type {kind!r}" for kind in kinds]
        features += [f"`{name}`" for name in self.upstream_only_fields if self.body.get(name)]
        if asks_for_json(self.body):
            features.append("structured output")
        return features


def _declares_tools(entry: Json) -> bool:
    return entry.get("type") == "additional_tools"


def _changed_system(system: str, old: Sequence[_SystemText]) -> Iterator[_SystemText]:
    """Give each piece of a changed system prompt the place and the fields of those it replaces."""
    for text, numbers in taken_apart(system, [each.text for each in old]):
        replaced = [old[number] for number in numbers]
        if same := next((each for each in replaced if each.text == text), None):
            yield same
        elif text.strip():  # a provider may refuse a block without text
            fields = {key: value for each in replaced for key, value in each.raw.items()}
            yield _SystemText(replaced[0].place, text, fields)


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


def tool_from_definition(definition: Json, schema_key: str) -> Tool:
    """Read a function's definition, which has the schema of its parameters under `schema_key`."""
    schema = {"parameters": definition[schema_key]} if definition.get(schema_key) else {}
    return Tool(name=definition["name"], description=definition.get("description") or "", **schema)
