"""Decodes OpenAI's Responses. A reply is a list of *items*: messages, reasoning and calls.

Each object of a stream has a `type`:

    response.created              the id and the model
    response.output_item.added    an item begins
    response.*.delta              more of its text, reasoning, arguments or code
    response.output_item.done     the item again, now complete
    response.completed            the whole response with its usage; or `.incomplete`, `.failed`

Items are told apart by `output_index`, since some servers change their ids on every event. An item
that was not streamed is taken from its `done` event, or failing that from the whole response.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from streamhooks import events
from streamhooks._util.fast_paths import fast_path
from streamhooks.errors import ProviderError
from streamhooks.events import Event, Output
from streamhooks.types.messages import ToolResult
from streamhooks.types.report import Report
from streamhooks.types.request import Request
from streamhooks.wires.codec import Decoder, Json, without, without_none
from streamhooks.wires.decoding import calls_to_check, finish_reason, openai_usage, reported_error

NAME = "openai-responses"
# The indices of the blocks for text that a response has in fields of its own, beside its items.
TOP_LEVEL_REASONING = -2
_TOP_LEVEL_TEXT = -3

_INCOMPLETE_REASONS = {"max_output_tokens": "length"}
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
# Calls that the client must answer, and that our own loop cannot.
_CLIENT_CALLS = (
    "apply_patch_call",
    "local_shell_call",
    "computer_call",
    "mcp_approval_request",
)
# Calls that the provider runs itself.
_HOSTED_CALLS = (
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
)
# xAI runs these itself, and reports them as calls to custom tools.
_X_SEARCH_TOOLS = (
    "x_search",
    "x_keyword_search",
    "x_semantic_search",
    "x_user_search",
    "x_thread_fetch",
)
_X_SEARCH_ID_PREFIX = "xs_"
# The fields of a call that are not the model's writing: what came of it, and what names it.
_OUTPUT_FIELDS = ("output", "outputs", "results", "error")
_LABEL_FIELDS = ("id", "type", "status", "call_id", "container_id")

# With an option, `json.dumps` would build an encoder for every delta.
_to_json = json.JSONEncoder(ensure_ascii=False).encode


@dataclass(slots=True)
class _ItemState:
    """What has been seen of one item."""

    follows: str | None  # the reasoning item that the server will want to see before this one
    kind: str | None = None  # known once it has started
    has_deltas: bool = False
    input: list[str] = field(default_factory=list)  # of a custom call, as it has streamed
    done: bool = False
    # For reasoning, the length of each summary and content part, to cut the text up again.
    layout: dict[tuple[str, int], int] = field(default_factory=dict)


class ResponsesDecoder(Decoder):
    """`relayed` says that the reply goes to another client, which can answer every kind of call.

    Otherwise it goes to our own loop, which can answer only functions and custom tools.
    """

    def __init__(self, *, relayed: bool = False) -> None:
        self._relayed = relayed
        self._states: dict[int, _ItemState] = {}
        self._indices: dict[str, int] = {}  # by an item's id, if the server sends none
        self._call_ids: set[str] = set()
        self._last_reasoning_id: str | None = None
        self._reasoning: list[str] = []  # all of it, to tell whether the response repeats it
        self._has_text = False

    def whole_response(self, data: Json) -> Iterator[Output]:
        if "output" not in data:
            raise reported_error(data)
        return self._finish_response(data)

    def event(self, data: Json) -> Iterator[Output]:
        if "output_index" not in data:
            self._add_output_index(data)
        match kind := data.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._has_text = True
                yield events.TextDelta(data["output_index"], data["delta"])
            case "response.reasoning_summary_text.delta":
                yield self._reasoning_delta(data, "summary", data.get("summary_index", 0))
            case "response.reasoning_text.delta":
                yield self._reasoning_delta(data, "content", data.get("content_index", 0))
            case "response.function_call_arguments.delta" | "response.mcp_call_arguments.delta":
                yield from self._arguments_delta(data["output_index"], data["delta"])
            case "response.function_call_arguments.done":
                if not self._state_of(data["output_index"]).has_deltas:
                    yield from self._arguments_delta(data["output_index"], data["arguments"])
            case "response.code_interpreter_call_code.delta":
                yield from self._text_input_delta(data["output_index"], "code", data["delta"])
            case "response.custom_tool_call_input.delta" if "item_id" in data:
                self._state_of(data["output_index"]).input.append(data["delta"])
                yield from self._text_input_delta(data["output_index"], "input", data["delta"])
            case "response.output_item.added":
                yield from self._start_item(data["output_index"], data["item"])
            case "response.output_item.done":
                yield from self._finish_item(data["output_index"], data["item"])
            case "response.created":
                response = data["response"]
                yield Report(model=response.get("model"), response_id=response.get("id"))
            case _ if kind in _LAST_EVENTS:
                self.closed = True
                status = kind.removeprefix("response.")
                yield from self._finish_response({"status": status, **data["response"]})
            case _ if kind == "error" or (kind is None and data.get("error")):
                raise reported_error(data)

    @fast_path
    def usual_event(self, data: Json) -> list[Event] | None:
        """Decode more text, more of a reasoning summary, or more of a function's arguments."""
        index, text = data.get("output_index"), data.get("delta")
        if type(index) is not int or type(text) is not str or not text:
            return None
        kind = data.get("type")
        if kind == "response.output_text.delta":
            self._has_text = True
            return [events.TextDelta(index, text)]
        if kind == "response.function_call_arguments.delta":
            state = self._states.get(index)
            if state is not None and state.has_deltas:
                return [events.ToolInputDelta(index, text)]
        elif kind == "response.reasoning_summary_text.delta":
            return [self._reasoning_delta(data, "summary", data.get("summary_index", 0))]
        return None

    def _add_output_index(self, data: Json) -> None:
        """llama.cpp names an item by its id alone. The relay's writer needs the index too."""
        item = data.get("item") or {}
        if item_id := data.get("item_id") or item.get("id") or item.get("call_id"):
            data["output_index"] = self._indices.setdefault(item_id, len(self._indices))

    def _finish_response(self, response: Json) -> Iterator[Output]:
        status = response.get("status")
        yield Report(
            model=response.get("model"),
            response_id=response.get("id"),
            finish_reason=_finish_reason(response),
            usage=openai_usage(response.get("usage"), "input_tokens", "output_tokens"),
        )
        if status == "failed" or response.get("error"):
            raise reported_error(response.get("error"))
        yield from self._finish_remaining_items(response.get("output") or [])
        yield from self._top_level_text(response)
        self.complete = status not in ("queued", "in_progress", "cancelled")

    def _finish_remaining_items(self, output: list[Json]) -> Iterator[Output]:
        """Take from the response's list of items those that the stream has not completed."""
        items = dict(enumerate(output))
        for index, state in self._states.items():
            if items.get(index, {}).get("type") != state.kind:
                return  # the list is numbered differently, so it would repeat what we have
        streamed_ids = set(self._call_ids)
        for index, item in items.items():
            is_repeated_call = index not in self._states and item.get("call_id") in streamed_ids
            if not is_repeated_call:
                yield from self._finish_item(index, item)

    def _top_level_text(self, response: Json) -> Iterator[Output]:
        """Decode the text that no item has. mistral.rs puts reasoning where OpenAI has settings."""
        reasoning = response.get("reasoning")
        if isinstance(reasoning, str) and reasoning not in ("", "".join(self._reasoning)):
            yield events.ReasoningEnd(TOP_LEVEL_REASONING, reasoning)
        text = response.get("output_text")
        if text and isinstance(text, str) and not self._has_text:
            yield events.TextEnd(_TOP_LEVEL_TEXT, text)

    def _state_of(self, index: int) -> _ItemState:
        if index not in self._states:
            self._states[index] = _ItemState(self._last_reasoning_id)
        return self._states[index]

    def _reasoning_delta(self, data: Json, section: str, part_number: int) -> Event:
        """`section` is the list that the text belongs to in its item: "summary" or "content"."""
        layout = self._state_of(data["output_index"]).layout
        part = (section, part_number)
        layout[part] = layout.get(part, 0) + len(data["delta"])
        self._reasoning.append(data["delta"])
        return events.ReasoningDelta(data["output_index"], data["delta"])

    def _arguments_delta(self, index: int, text: str) -> Iterator[Output]:
        if text:
            # After a mere placeholder, the arguments are still to be taken from the finished item.
            state = self._state_of(index)
            state.has_deltas = state.has_deltas or text != "{}"
            yield events.ToolInputDelta(index, text)

    def _text_input_delta(self, index: int, key: str, text: str) -> Iterator[Output]:
        """Stream free text, such as code, as `{"KEY":"..."}`, since arguments must be JSON.

        The end of the item closes the string and the object.
        """
        fragment = _to_json(text)[1:-1]
        if not self._state_of(index).has_deltas:
            fragment = f'{{"{key}":"{fragment}'
        return self._arguments_delta(index, fragment)

    def _start_item(self, index: int, item: Json) -> Iterator[Output]:
        state = self._state_of(index)
        kind = item["type"]
        if state.kind is not None:
            return
        state.kind = kind
        if kind in _CLIENT_CALLS and not self._relayed:
            raise ProviderError(f"the reply has a {kind}, which only a relayed client can answer")
        if kind == "message":
            yield events.TextStart(index)
        elif kind == "reasoning":
            yield events.ReasoningStart(index)
        elif kind == "function_call":
            self._call_ids.add(item.get("call_id") or "")
            yield events.ToolInputStart(index, item.get("call_id") or "", item["name"])
        elif kind == "custom_tool_call":
            call_id = item.get("call_id") or item.get("id") or ""
            self._call_ids.add(call_id)
            yield events.ToolInputStart(index, call_id, item["name"], self._is_x_search(item))
        elif is_other_call(kind):
            # A relayed call of an unknown kind counts as the client's, so that the client does
            # not get it before the attempt has passed.
            provider_executed = kind in _HOSTED_CALLS or not self._relayed
            yield events.ToolInputStart(
                index, item.get("id") or "", _tool_name(item), provider_executed
            )

    def _is_x_search(self, call: Json) -> bool:
        """The name alone does not tell, since a client may give it to a tool of its own."""
        if (call.get("call_id") or "").startswith(_X_SEARCH_ID_PREFIX):
            return True
        if self._relayed or self.request is None:  # we do not know the client's custom tools
            return False
        name = call["name"]
        is_ours = name in custom_tool_names(self.request)
        return name in _X_SEARCH_TOOLS and not is_ours

    def _finish_item(self, index: int, item: Json) -> Iterator[Output]:
        state = self._state_of(index)
        kind = item["type"]
        if state.done:
            return
        state.done = True
        yield from self._start_item(index, item)
        if kind == "message":
            self._has_text = True
            yield from _finish_message(index, item, state)
        elif kind == "reasoning":
            yield self._finish_reasoning(index, item, state)
        elif kind == "function_call":
            if not state.has_deltas:
                yield from self._arguments_delta(index, item.get("arguments") or "")
            labels = without(item, "arguments", "call_id", "name", "status", "type")
            yield events.ToolInputEnd(index, provider_data=_provider_data(state, labels))
        elif kind == "custom_tool_call":
            yield from self._finish_custom_call(index, item, state)
        elif is_other_call(kind):
            yield from self._finish_other_call(index, item, state)
        else:  # a list of tools, a compaction: nothing that a reader is shown
            yield from calls_to_check(index, item)
            yield _provider_result(item, item, {"whole": True})

    def _finish_reasoning(self, index: int, item: Json, state: _ItemState) -> Output:
        parts = [
            (section, part["text"])
            for section in ("summary", "content")
            for part in item.get(section) or ()
        ]
        if state.layout:
            layout = [[section, size] for (section, _), size in state.layout.items()]
        else:
            layout = [[section, len(text)] for section, text in parts]
            self._reasoning += [text for _, text in parts]
        self._last_reasoning_id = item.get("id")
        return events.ReasoningEnd(
            index,
            "".join(text for _, text in parts),
            item.get("encrypted_content"),
            {NAME: {"item": _pick(item, "id"), "layout": layout}},
        )

    def _finish_custom_call(self, index: int, item: Json, state: _ItemState) -> Iterator[Output]:
        """Its input is free text, which becomes `{"input":"..."}` since arguments must be JSON."""
        whole, streamed = item.get("input") or "", "".join(state.input)
        rest = whole[len(streamed) :] if whole.startswith(streamed) else ""
        yield from self._text_input_delta(index, "input", rest)
        if item.get("status") != "incomplete" or self._relayed:  # or it is dropped as a cut call
            yield events.ToolInputDelta(index, '"}')
        labels = without(item, "input", "status")
        yield events.ToolInputEnd(index, provider_data=_provider_data(state, labels))

    def _finish_other_call(self, index: int, item: Json, state: _ItemState) -> Iterator[Output]:
        kind = item["type"]
        arguments, output = _arguments_and_output(item)
        labels = _pick(item, *_LABEL_FIELDS)
        if kind == "mcp_call":  # like a function call, it has its arguments as JSON text
            labels = without(item, "arguments", *_OUTPUT_FIELDS)
            arguments = {}
            if not state.has_deltas:
                yield from self._arguments_delta(index, item.get("arguments") or "")
        elif state.has_deltas:
            yield events.ToolInputDelta(index, '"}')  # closes what `_text_input_delta` opened
        data = _provider_data(state, labels)
        yield events.ToolInputEnd(index, arguments=arguments, provider_data=data)
        if output:
            yield _provider_result(item, output, {})
        if kind == "image_generation_call" and (image := item.get("result")):
            media_type = f"image/{item.get('output_format') or 'png'}"
            yield events.ImageEnd(index, image, media_type, {NAME: {"call": item.get("id")}})


def custom_tool_names(request: Request) -> set[str]:
    """Return the names of the tools that the request's `extra` declares as taking free text."""
    match request.extra.get("tools"):
        case [*tools]:
            definitions = (tool for tool in tools if isinstance(tool, dict))
            return {tool.get("name", "") for tool in definitions if tool.get("type") == "custom"}
    return set()


def _finish_message(index: int, item: Json, state: _ItemState) -> Iterator[Output]:
    parts = item.get("content") or ()
    text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
    citations = tuple(citation for part in parts for citation in part.get("annotations") or ())
    yield Report(message_id=item.get("id"))
    yield events.TextEnd(index, text, citations, _provider_data(state, _pick(item, "id", "phase")))


def _arguments_and_output(call: Json) -> tuple[Json, Json]:
    """Separate what the model wrote in a call from what the tool returned in the same item."""
    arguments = without(call, *_LABEL_FIELDS, *_OUTPUT_FIELDS, "result")
    output = {key: call[key] for key in _OUTPUT_FIELDS if key in call}
    if "sources" in (call.get("action") or ()):  # a search has its findings beside its query
        output["sources"] = call["action"]["sources"]
        arguments["action"] = without(call["action"], "sources")
    return arguments, output


def is_other_call(kind: str) -> bool:
    """Whether an item is a call, though not to a function.

    Such a call is checked and sent back with the history, but never run here.
    """
    return kind.endswith("_call") or kind in ("program", *_CLIENT_CALLS)


def _tool_name(item: Json) -> str:
    return str(item.get("name") or item["type"].removesuffix("_call"))


def _pick(item: Json, *keys: str) -> Json:
    return without_none({key: item.get(key) for key in keys})


def _provider_data(state: _ItemState, labels: Json) -> Json:
    """Keep what the encoder needs to rebuild the item: its labels and the reasoning before it."""
    return {NAME: without_none({"item": labels, "follows": state.follows})}


def _provider_result(item: Json, output: Json, wire_data: Json) -> Output:
    result = ToolResult(
        call_id=item.get("id") or "",
        name=_tool_name(item),
        output=output,
        is_error=bool(item.get("error")),
        provider_executed=True,
        provider_data={NAME: wire_data},
    )
    return events.ToolResultEvent(result)


def _finish_reason(response: Json) -> str | None:
    status = response.get("status")
    reason: str | None = (response.get("incomplete_details") or {}).get("reason") or status
    if status == "completed":
        return "stop"
    return finish_reason(reason, _INCOMPLETE_REASONS)
