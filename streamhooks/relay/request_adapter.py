"""Shows a client's request to the plugins, and writes their changes back into it.

Each part remembers where it stood. So whatever the plugins leave alone goes upstream as it came,
fields that we do not know included, wherever they move it.
"""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, ClassVar

from streamhooks.errors import ConfigError
from streamhooks.relay.failures import Refusal, malformed
from streamhooks.types.messages import PLACE, Message, Part, TextPart
from streamhooks.types.request import Request
from streamhooks.types.tools import Tool
from streamhooks.wires.codec import Json, without_none
from streamhooks.wires.encoding import SAMPLING, with_extra

UNSIGNED = "streamhooks-unsigned"
"""Stands for the signature of reasoning that was cut or edited, so that we know it on return."""


@dataclass(slots=True)
class _Group:
    """The blocks of one entry to write. `entry` is its number in the client's request."""

    entry: int | None
    role: str
    blocks: list[Json] = field(default_factory=list)


class RequestAdapter(ABC):
    #: Our name for each setting, and the wire's names, the preferred one first.
    settings: ClassVar[Mapping[str, tuple[str, ...]]]
    #: Fields that change what a reply must be, and that only an upstream of this wire can honour.
    needs_upstream: ClassVar[tuple[str, ...]]

    def __init__(self, body: Json) -> None:
        self.body = body
        self.refuse_uncheckable(body)
        try:
            given = self.entries()
            self._entries = self._without_unsigned(given)
            self.is_as_sent = self._entries == given
            self._blocks = [list(self._read_entry(entry)) for entry in self._entries]
            self._tools = [(raw, self._read_tool(raw)) for raw in body.get("tools") or ()]
            self._parts: dict[tuple[int, int], Part] = {}
            self.request = self._read()
        except (AttributeError, LookupError, TypeError, ValueError):
            raise malformed("the request's messages or tools are not in this API's shape") from None

    @abstractmethod
    def refuse_uncheckable(self, body: Json) -> None: ...

    @abstractmethod
    def wants_structure(self) -> bool:
        """Whether the reply must be one JSON value, which a second attempt cannot continue."""

    @abstractmethod
    def entries(self) -> list[Json]:
        """The history, with the system prompt as an entry where it is not a plain string."""

    def _without_unsigned(self, entries: list[Json]) -> list[Json]:
        return entries

    @abstractmethod
    def _read_entry(self, entry: Json) -> Iterator[tuple[str, Json, Part | None]]:
        """A role, a block and its part, for each block. No part: the plugins cannot read it."""

    @abstractmethod
    def _write_block(self, part: Part, role: str, old: Json) -> Json | None:
        """`old` is the block that the part was read from, or empty."""

    @abstractmethod
    def _write_entry(self, role: str, blocks: list[Json], old: Json) -> list[Json]: ...

    @abstractmethod
    def _write_history(self, system: str | None, entries: list[Json]) -> Json:
        """The fields of the body that hold them."""

    @abstractmethod
    def _read_tool(self, raw: Json) -> Tool | None: ...

    @abstractmethod
    def _write_tool(self, tool: Tool, old: Json) -> Json: ...

    def _system(self) -> str | None:
        return None

    def _read(self) -> Request:
        placed = []
        for number, blocks in enumerate(self._blocks):
            for position, (role, block, part) in enumerate(blocks):
                if not isinstance(block, dict):
                    raise TypeError
                part = part or TextPart(text="")
                data = {**(part.provider_data or {}), PLACE: (number, position)}
                part = self._parts[number, position] = part.model_copy(
                    update={"provider_data": data}
                )
                # One turn of the assistant may be several entries.
                placed.append(((role, None if role == "assistant" else number), part))
        messages = [
            Message.model_validate({"role": role, "content": [part for _, part in parts]})
            for (role, _), parts in groupby(placed, key=lambda pair: pair[0])
        ]
        return Request.model_construct(
            messages=tuple(messages),
            system=self._system(),
            tools=tuple(tool for _, tool in self._tools if tool),
            **self._read_settings(),
        )

    def _read_settings(self) -> dict[str, Any]:
        settings = {}
        for name, keys in self.settings.items():
            value = next((self.body[k] for k in keys if self.body.get(k) is not None), None)
            # One that we would refuse, such as a top_k of -1, is for the upstream to judge.
            with suppress(ValueError):
                if value is not None:
                    settings[name] = getattr(Request.model_validate({name: value}), name)
        return settings

    def body_for(self, request: Request) -> Json:
        body = self.body | self._write_history(request.system, list(self._write(request.messages)))
        for name in SAMPLING:
            if (value := getattr(request, name)) != getattr(self.request, name):
                if name not in self.settings:
                    raise ConfigError(f"a plugin set {name}, which this API does not have")
                keys = self.settings[name]
                body[next((key for key in keys if key in body), keys[0])] = (
                    None if value == () else value
                )
        if request.tools != self.request.tools:
            body["tools"] = self._write_tools(request.tools) or None
            if body["tools"] is None:
                body |= {"tool_choice": None, "parallel_tool_calls": None}
        body = with_extra(without_none(body), request)
        self.refuse_uncheckable(body)
        return body

    def _write_tools(self, tools: Sequence[Tool]) -> list[Json]:
        old = {tool.name: (raw, tool) for raw, tool in self._tools if tool}
        written = [raw for raw, tool in self._tools if tool is None]
        for tool in tools:
            raw, was = old.get(tool.name, ({}, None))
            written.append(raw if tool == was else self._write_tool(tool, raw))
        return written

    def _write(self, messages: Sequence[Message]) -> Iterator[Json]:
        groups: list[_Group] = []
        for message in messages:
            begun = False
            for part in message.content:
                place = (part.provider_data or {}).get(PLACE)
                place = tuple(place) if place and tuple(place) in self._parts else None
                entry = place[0] if place else groups[-1].entry if begun else None
                if not groups or entry != groups[-1].entry or (entry is None and not begun):
                    groups.append(_Group(entry, message.role))
                groups[-1].blocks += self._blocks_for(part, message.role, place)
                begun = True
        for group in groups:
            old = {} if group.entry is None else self._entries[group.entry]
            read = [] if group.entry is None else self._blocks[group.entry]
            if read and (group.role, group.blocks) == (read[0][0], [raw for _, raw, _ in read]):
                yield old
            elif blocks := list(filter(None, group.blocks)):
                yield from self._write_entry(group.role, blocks, old)

    def _blocks_for(self, part: Part, role: str, place: tuple[int, int] | None) -> list[Json]:
        kept: list[Json] = []
        old: Json = {}
        if place is not None:
            _, old, was_read = self._blocks[place[0]][place[1]]
            if part == self._parts[place]:
                return [old]
            if was_read is None:  # text was added to the stand-in for a block that we cannot read
                kept, old = [old], {}
        return [*kept, *filter(None, [self._write_block(part, role, old)])]

    def for_another_wire(self) -> Request:
        """The request alone, which must then say all that matters."""
        unread = [raw for blocks in self._blocks for _, raw, part in blocks if raw and not part]
        unread += [raw for raw, tool in self._tools if tool is None]
        names = [f"a block or tool of type {raw.get('type')!r}" for raw in unread]
        names += [f"`{name}`" for name in self.needs_upstream if self.body.get(name)]
        names += ["structured output"] * self.wants_structure()
        choice = self.body.get("tool_choice") or "auto"
        choice = choice.get("type") if isinstance(choice, dict) else choice
        names += ["this `tool_choice`"] * (choice not in ("auto", "none"))
        if names:
            raise Refusal(f"{names[0]} needs a proxy with an upstream of this API")
        return self.request.model_copy(update={"tools": ()}) if choice == "none" else self.request


def arguments_of(text: object) -> Json | None:
    with suppress(ValueError, TypeError, RecursionError):
        if isinstance(arguments := json.loads(text or "{}"), dict):  # type: ignore[arg-type]
            return arguments
    return None


def text_of(content: Any) -> str:
    """Of a tool's result, which is a string or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if "text" in block)
    return content if isinstance(content, str) else ""


def with_text(content: Any, text: str, kind: str) -> Any:
    """The inverse of `text_of`. The first block of text takes it all, and other blocks stay."""
    if not isinstance(content, list):
        return text
    merged = {key: value for block in content if "text" in block for key, value in block.items()}
    others = [block for block in content if "text" not in block]
    place = next((place for place, block in enumerate(content) if "text" in block), 0)
    return [*others[:place], {"type": kind} | merged | {"text": text}, *others[place:]]


def simplest(blocks: list[Json]) -> Any:
    """A string for one block of plain text, since some servers take nothing else."""
    plain = len(blocks) == 1 and blocks[0].keys() == {"type", "text"}
    return blocks[0]["text"] if plain else blocks


def function_tool(definition: Json, schema_key: str) -> Tool:
    schema = {"parameters": definition[schema_key]} if definition.get(schema_key) else {}
    return Tool(name=definition["name"], description=definition.get("description") or "", **schema)
