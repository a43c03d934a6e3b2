"""What hooks are given. All of it is read-only, since every plugin sees the same object."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from streamhooks._util.text_buffer import TextBuffer
from streamhooks.calls.known_tools import BUILT_IN, Signatures
from streamhooks.matching.backtracking import Allowances
from streamhooks.matching.json_escapes import Path
from streamhooks.matching.json_strings import StringPiece, StringsByPath
from streamhooks.types.deferred import AnyRequest, whole
from streamhooks.types.messages import Message
from streamhooks.types.request import Request
from streamhooks.types.result import Finding

Channel: TypeAlias = Literal["text", "reasoning", "tool_input"]
#: What goes in to the model. Only a plugin that names these in its `screens` is shown them.
Screened: TypeAlias = Literal["input", "tool_result"]
Place: TypeAlias = Literal[Channel, Screened]

NO_BLOCK = -1  # the `index` of a delta that no event stands for


@dataclass(frozen=True, slots=True)
class ToolInfo:
    """The call that some tool input belongs to."""

    id: str
    name: str
    provider_executed: bool = False
    #: Not for plugins: what the client knows of the arguments of tools.
    signatures: Signatures = field(default=BUILT_IN, repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class AttemptContext:
    """Not for plugins: what the passages of one attempt have in common."""

    request: AnyRequest = field(default_factory=Request, repr=False)
    is_json: bool = False
    #: The time for backtracking that each matcher has left.
    allowances: Allowances = field(default_factory=dict)


class Passage:
    """What a reader takes as one string: a stretch of text or reasoning, or one call's input."""

    __slots__ = (
        "_before",
        "_buffer",
        "_context",
        "_json",
        "_last_strings",
        "_parsed",
        "_tool",
        "_type",
        "precedes_call",
    )

    def __init__(
        self,
        type: Place,
        buffer: TextBuffer,
        before: str = "",
        tool: ToolInfo | None = None,
        context: AttemptContext | None = None,
    ) -> None:
        self._context = context or AttemptContext()
        self._type = type
        self._buffer = buffer
        self._before = before
        self._tool = tool
        self._json: StringsByPath | None = None
        self._parsed = (0, 0)
        #: In `stream_passage_end`, whether the passage has ended because a tool call begins.
        self.precedes_call = False
        self._last_strings: tuple[StringPiece, ...] = ()

    @property
    def type(self) -> Place:
        return self._type

    @property
    def text(self) -> str:
        """The whole passage, as the model wrote it."""
        return self._buffer.slice(0, self._buffer.length)

    @property
    def before(self) -> str:
        """The end of what this step released on this channel before the passage."""
        return self._before

    @property
    def tool(self) -> ToolInfo | None:
        return self._tool

    @property
    def is_json(self) -> bool:
        """Whether this is a reply that was asked for as JSON, or a tool's result in JSON."""
        return self._type in ("text", "tool_result") and self._context.is_json

    @property
    def request(self) -> Request:
        """Not for plugins, which have `run.request`."""
        return whole(self._context.request)

    def twin(self) -> Passage:
        """Not for plugins: the same passage, with a parser of its own for `Delta.strings`."""
        return Passage(self._type, self._buffer, self._before, self._tool, self._context)

    def _strings_in(self, start: int, text: str) -> tuple[StringPiece, ...]:
        """Those of the delta `text`. The parser is shared, and runs only as far as it is asked."""
        end = start + len(text)
        if self._json is not None and self._parsed == (start, end):
            return self._last_strings
        parsed_to = self._parsed[1]
        if self._json is None or start < parsed_to:  # the first delta, or one that a plugin kept
            self._json = StringsByPath()
            parsed_to = 0
        if start > parsed_to:
            self._json.feed(self._buffer.slice(parsed_to, start))
        self._last_strings = tuple(self._json.feed(text))
        self._parsed = (start, end)
        return self._last_strings

    def __repr__(self) -> str:
        return f"<Passage {self._type}, {self._buffer.length} characters>"


class Delta:
    """The next piece of a passage. In tool input, `text` is the JSON fragment as sent."""

    __slots__ = ("_index", "_offset", "_passage", "_text")

    def __init__(self, passage: Passage, text: str, offset: int, index: int) -> None:
        self._passage = passage
        self._text = text
        self._offset = offset
        self._index = index

    @property
    def type(self) -> Place:
        """The channel: "text", "reasoning" or "tool_input". Or what the plugin `screens`."""
        return self._passage._type

    @property
    def text(self) -> str:
        return self._text

    @property
    def offset(self) -> int:
        """Where `text` begins in the passage."""
        return self._offset

    @property
    def index(self) -> int:
        """The block, as the consumer's events number it."""
        return self._index

    @property
    def accumulated(self) -> str:
        """The passage up to and including this delta. Each read copies it."""
        return self._passage._buffer.slice(0, self._offset + len(self._text))

    @property
    def before(self) -> str:
        """The end of what this step released on this channel before the passage."""
        return self._passage._before

    @property
    def tool(self) -> ToolInfo | None:
        """The call's `id`, `name` and `provider_executed`, or `None` outside tool input."""
        return self._passage._tool

    @property
    def strings(self) -> tuple[StringPiece, ...]:
        """The decoded pieces of JSON string values in this delta. Empty outside tool input."""
        if self._passage._tool is None:
            return ()
        return self._passage._strings_in(self._offset, self._text)

    @property
    def allowances(self) -> Allowances:
        """Not for plugins: the time for backtracking that each matcher has left in this attempt."""
        return self._passage._context.allowances

    @property
    def is_json(self) -> bool:
        """Whether this is a reply that was asked for as JSON, or a tool's result in JSON."""
        return self._passage.is_json

    @property
    def request(self) -> Request:
        """Not for plugins, which have `run.request`."""
        return self._passage.request

    @property
    def arrived(self) -> str:
        """Not for plugins: all that the passage has, which is more if this delta is a slice."""
        return self._passage.text

    def raw_offset(self, path: Path, offset: int) -> int:
        """The passage offset of character `offset` of the decoded string at `path`."""
        passage = self._passage
        if passage._tool and passage._parsed[1] != self._offset + len(self._text):
            passage._strings_in(self._offset, self._text)  # brings the parser up to this delta
        if passage._json is None:
            raise KeyError(path)
        return passage._json.raw_offset(path, offset)

    def __repr__(self) -> str:
        return f"<Delta {self.type}, {len(self._text)} characters at {self._offset}>"


@dataclass(frozen=True, slots=True)
class RunInfo:
    """Where a run is. `step` and `attempt` count from 1; `message_id` is the same for a step."""

    session_id: str | None
    message_id: str
    step: int
    attempt: int
    request: Request = field(repr=False)
    metadata: Mapping[str, Any] = field(repr=False)
    #: Not for plugins: what `policy.offered_tools` needs to know.
    signatures: Signatures = field(default=BUILT_IN, repr=False, compare=False, kw_only=True)
    is_relayed: bool = field(default=False, repr=False, compare=False, kw_only=True)


# The loop may store a `DeferredRequest` as `RunInfo.request`. Whoever reads the field, be it a
# plugin, `==` or `dataclasses.replace`, gets the whole request, which is built at that moment.
_REQUEST_SLOT = vars(RunInfo)["request"]


def stored_request(run: RunInfo) -> AnyRequest:
    """The request of a run, without building its messages."""
    request: AnyRequest = _REQUEST_SLOT.__get__(run)
    return request


RunInfo.request = property(  # type: ignore[misc, assignment]
    lambda run: whole(stored_request(run)), _REQUEST_SLOT.__set__
)


@dataclass(frozen=True, slots=True)
class Aborted:
    """An abort, for `stream_aborted`. `reason`, `plugin` and `type` are the first of `aborts`.

    `accumulated` is the raw passage, blocked text included, and `partial` is what was released.
    """

    aborts: tuple[Finding, ...]
    tool: ToolInfo | None
    accumulated: str = field(repr=False)
    partial: Message
    attempt: int
    retries_left: int

    @property
    def reason(self) -> str:
        return self.aborts[0].reason

    @property
    def plugin(self) -> str:
        return self.aborts[0].plugin

    @property
    def type(self) -> str:
        return self.aborts[0].type
