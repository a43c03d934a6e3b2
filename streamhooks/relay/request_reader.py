"""Reads a client's request into the `Request` that the plugins see.

In every API the history is a list of *entries*, such as messages, and an entry holds *blocks*, such
as a text or a call. Each block is read into one of our parts, which remembers its *place*: the
number of its entry, and its position there.

The system prompt is `Request.system` in every API. It is made of the field beside the history, if
there is one, and of the system messages that open the history. Later ones stay messages.

The messages are built when they are first asked for. That must not fail, so an entry is read at
once unless its shape alone shows that it can be read.
"""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, ClassVar, NamedTuple, TypeAlias

from streamhooks.relay.failures import malformed
from streamhooks.relay.system_prompt import joined
from streamhooks.relay.unread_blocks import text_in
from streamhooks.types.messages import PLACE, Message, Part, TextPart
from streamhooks.types.reply_format import reply_schema_in
from streamhooks.types.request import Request
from streamhooks.types.tools import Tool
from streamhooks.wires.codec import Json

Place: TypeAlias = tuple[int, int]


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


class SystemText(NamedTuple):
    """A piece of the system prompt. `place` is `None` for the string beside the history."""

    place: Place | None
    text: str
    raw: Json


class RequestReader(ABC):
    """The half of a `RequestAdapter` that reads.

    `request` is what the plugins see, and `outline` is the same without its messages. The
    constructor raises `Refusal` for a body that is malformed, or whose reply could not be checked.
    """

    #: Our name for each setting, and the wire's names, the preferred one first.
    setting_names: ClassVar[Mapping[str, tuple[str, ...]]]

    def __init__(self, body: Json) -> None:
        self.body = body
        self.refuse_uncheckable(body)
        self._read_blocks: dict[int, list[ReadBlock]] = {}  # by the number of their entry
        self._parts: dict[Place, Part] = {}
        self._request: Request | None = None
        self._building = threading.Lock()  # a plugin may ask from any thread
        with _refusing_wrong_shapes():
            given = self._history_entries()
            self._entries = self._without_unsigned(given)
            self.is_as_sent = self._entries == given
            for number, entry in enumerate(self._entries):
                if not self._is_usual(entry):
                    self._blocks_of(number)
            self._system_entries = list(self._find_system_entries())
            self._system_texts = list(self._read_system_texts())
            self._tools = [(raw, self._read_tool(raw)) for raw in self._tool_entries()]
            self.outline = self._read_outline()

    @property
    def request(self) -> Request:
        with self._building:
            if self._request is None:
                with _refusing_wrong_shapes():
                    messages = tuple(self._read_messages())
                self._request = self.outline.model_copy(update={"messages": messages})
            return self._request

    @property
    def may_end_in_prefill(self) -> bool:
        if not self._entries:
            return False
        return self._blocks_of(len(self._entries) - 1)[-1].role == "assistant"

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
    def _is_usual(self, entry: Json) -> bool | None:
        """A fast path: true for an entry of a common shape, which is sure to be readable."""

    @abstractmethod
    def _read_entry(self, entry: Json) -> Iterator[ReadBlock]:
        """Yield the blocks of an entry, at least one."""

    @abstractmethod
    def _read_tool(self, raw: Json) -> Tool | None:
        """Return `None` for a tool that is no function. It is hidden from the plugins, and kept."""

    def _tool_entries(self) -> list[Json]:
        """Return the tools, one in each entry."""
        return list(self.body.get("tools") or ())

    def _settings(self) -> Json:
        """Return the object that holds the sampling settings."""
        return self.body

    def _read_outline(self) -> Request:
        return Request.model_construct(
            system=joined([each.text for each in self._system_texts]) or self._system_prompt(),
            tools=tuple(tool for _, tool in self._tools if tool),
            hidden_tools=self._hidden_tools(),
            relayed_schema=reply_schema_in(self.body),
            **self._read_settings(),
        )

    def _blocks_of(self, number: int) -> list[ReadBlock]:
        """Read an entry, once. Its parts are kept, to tell later whether they were changed."""
        blocks = self._read_blocks.get(number)
        if blocks is None:
            blocks = self._read_blocks[number] = list(self._read_entry(self._entries[number]))
            for position, block in enumerate(blocks):
                self._parts[number, position] = _placed_part(block, (number, position))
        return blocks

    def _find_system_entries(self) -> Iterator[int]:
        """Yield the numbers of the system messages before the conversation that hold only text."""
        for number, entry in enumerate(self._entries):
            if _declares_tools(entry):
                continue
            blocks = self._blocks_of(number)
            if blocks[0].role != "system":
                return
            if all(isinstance(block.part, TextPart) and not block.is_stand_in for block in blocks):
                yield number

    def _read_system_texts(self) -> Iterator[SystemText]:
        if text := self._system_prompt():
            yield SystemText(None, text, {})
        for number in self._system_entries:
            for position, block in enumerate(self._blocks_of(number)):
                if isinstance(block.part, TextPart) and block.part.text:
                    yield SystemText((number, position), block.part.text, block.raw)

    def _hidden_tools(self) -> tuple[str, ...] | None:
        """Return `None` if tools may also be declared in the history or in a stored prompt."""
        in_history = any(map(_declares_tools, self._entries))
        if in_history or self.body.get("prompt"):
            return None
        hidden = (raw for raw, tool in self._tools if tool is None)
        return tuple(str(raw.get("name") or raw.get("type")) for raw in hidden)

    def _read_messages(self) -> list[Message]:
        turns: list[tuple[str, list[Part]]] = []
        system_entries = set(self._system_entries)
        for number in range(len(self._entries)):
            if number in system_entries:
                continue
            for position, block in enumerate(self._blocks_of(number)):
                # One turn of the assistant may be several entries.
                may_join = position > 0 or block.role == "assistant"
                if not (may_join and turns and turns[-1][0] == block.role):
                    turns.append((block.role, []))
                turns[-1][1].append(self._parts[number, position])
        # The parts are valid already, so they are not validated again.
        return [
            _empty_message(role).model_copy(update={"content": tuple(parts)})
            for role, parts in turns
        ]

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


@contextmanager
def _refusing_wrong_shapes() -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise malformed("the request's messages or tools are not in this API's shape") from None


@cache
def _empty_message(role: str) -> Message:
    """Raise `ValueError` for a role that there is not."""
    return Message.model_validate({"role": role})


def _placed_part(block: ReadBlock, place: Place) -> Part:
    """Return the part that the plugins see for a block, marked with its place."""
    if not isinstance(block.raw, dict):
        raise TypeError("a block is not an object")
    _empty_message(block.role)  # an unknown role must fail now
    part = block.part
    if part is None:
        # What the provider wrote must go back as it came, and holds nothing that it does not know.
        part = TextPart(text="" if block.role == "assistant" else text_in(block.raw))
    # Nobody else has seen the part yet, and a copy would cost more than it did.
    vars(part)["provider_data"] = {**(part.provider_data or {}), PLACE: place}
    part.model_fields_set.add("provider_data")
    return part


def _declares_tools(entry: Json) -> bool:
    return entry.get("type") == "additional_tools"


def tool_from_definition(definition: Json, schema_key: str) -> Tool:
    """Read a function's definition, which has the schema of its parameters under `schema_key`."""
    schema = {"parameters": definition[schema_key]} if definition.get(schema_key) else {}
    return Tool(name=definition["name"], description=definition.get("description") or "", **schema)
