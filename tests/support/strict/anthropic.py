"""Anthropic's Messages. The rules for thinking are in `claude_thinking`."""

import json
from dataclasses import dataclass, field, replace
from itertools import pairwise

from tests.support import vendors, wires
from tests.support.strict import claude_thinking
from tests.support.strict.api import (
    Api,
    as_blocks,
    merged_turns,
    objects_with,
    of_type,
    vendor_reply,
)
from tests.support.strict.claude_thinking import version

CODE_EXECUTION = "code_execution_20260120"
CONTAINER = {"id": "container_1", "expires_at": "2030-01-01T00:00:00Z"}


def messages_have_content(sent):
    """Only a bug report: writingmate/chatlabs pull 35."""
    messages = sent.body["messages"]
    for message in messages:
        may_be_empty = message is messages[-1] and message["role"] == "assistant"
        if not (message.get("content") or message.get("output_config") or may_be_empty):
            return "all messages must have non-empty content"


def text_is_not_blank(sent):
    """Only bug reports: home-assistant/core 175637 and anthropics/claude-code 59812."""
    for _, blocks in _turns(sent):
        if any(not block["text"].strip() for block in of_type("text", blocks)):
            return "text content blocks must contain non-whitespace text"


def calls_are_answered_next(sent):
    """Anthropic's "Handle tool calls". pydantic-ai saw both halves refused when unpaired."""
    nothing = [(None, [])]
    for (_, before), (_, after) in pairwise(nothing + _turns(sent) + nothing):
        calls = sorted(block["id"] for block in of_type("tool_use", before))
        answers = sorted(block["tool_use_id"] for block in of_type("tool_result", after))
        if calls != answers:
            return f"`tool_use` ids {calls} are followed by `tool_result` ids {answers}"


def results_come_first(sent):
    """Anthropic's "Handle tool calls", in public copies: any text comes after the results."""
    for _, blocks in _turns(sent):
        results = of_type("tool_result", blocks)
        if blocks[: len(results)] != results:
            return "`tool_result` blocks must come first in their message"


def programmatic_results_stand_alone(sent):
    """Anthropic's "Programmatic tool calling", under "Message formatting restrictions".

    A second user message is no way round, since the SDK says that the two become one turn.
    """
    for (_, before), (_, after) in pairwise(_turns(sent)):
        if _programmatic_calls(before) and of_type("tool_result", after) != after:
            return "only `tool_result` blocks may answer programmatic tool calls"


def programmatic_results_name_the_container(sent):
    """Anthropic's "Programmatic tool calling", under "Provide tool result"."""
    latest = dict(_turns(sent)).get("assistant", [])
    if _programmatic_calls(latest) and not sent.body.get("container"):
        return "container is required when there are pending programmatic tool calls"


def server_calls_end_before_the_user_speaks(sent):
    """Anthropic's "Handle tool calls", in public copies: while a server tool has no result, the
    user may send only results. pydantic-ai saw the 400 for text in a later turn.
    """
    turns = _turns(sent)
    for number, (role, blocks) in enumerate(turns):
        speaks = role == "user" and of_type("tool_result", blocks) != blocks
        if speaks and (running := _running_server_calls(turns[:number])):
            return f"server tool use {running[0]} was found without a corresponding result block"


def model_takes_system_messages(sent):
    """pydantic-ai: models before Opus 4.8 refuse the role."""
    if version(sent) < (4, 8) and "system" in dict(_turns(sent)):
        return "role 'system' is not supported on this model"


def system_follows_a_user_turn(sent):
    """Anthropic's "Mid-conversation system messages", under "Limitations", in public copies."""
    for (before, blocks), (role, content) in pairwise([(None, []), *_turns(sent)]):
        if role == "system" and content and before != "user" and not _is_paused(blocks):
            return "role 'system' must follow a 'user' message"


def system_precedes_an_assistant_turn(sent):
    """The same page, and anthropics/claude-code 73821 for the error."""
    for (role, content), (after, _) in pairwise(_turns(sent)):
        if role == "system" and content and after != "assistant":
            return "role 'system' must precede an 'assistant' message or end the array"


def model_takes_prefill(sent):
    """The SDK's `MessageCreateParams`. A summary of the errors page says from Claude 4.6 on."""
    if _prefill(sent) is not None and version(sent) >= (4, 6):
        return "This model does not support assistant message prefill."


def no_prefill_while_thinking(sent):
    """Anthropic's "Extended thinking", on feature compatibility, in public copies."""
    thinks = (sent.body.get("thinking") or {}).get("type") in ("enabled", "adaptive")
    if _prefill(sent) is not None and thinks:
        return "a response cannot be prefilled when thinking is enabled"


def prefill_does_not_end_in_space(sent):
    """Only a bug report: tailcallhq/forgecode 1872."""
    if (_prefill(sent) or "")[-1:].isspace():
        return "final assistant content cannot end with trailing whitespace"


def at_most_four_cache_marks(sent):
    """Anthropic's "Prompt caching", as quoted in public. A top-level mark counts as one."""
    count = len(list(objects_with("cache_control", sent.body)))
    if count > 4:
        return f"A maximum of 4 blocks with cache_control may be provided. Found {count}."


def thinking_has_no_cache_mark(sent):
    """Anthropic's "Prompt caching", under "What cannot be cached", and `ThinkingBlockParam`."""
    marked = list(objects_with("cache_control", sent.body["messages"]))
    if of_type("thinking", marked) or of_type("redacted_thinking", marked):
        return "thinking.cache_control: Extra inputs are not permitted"


PREFILL_RULES = (model_takes_prefill, no_prefill_while_thinking, prefill_does_not_end_in_space)


def _turns(sent):
    return merged_turns(sent.body["messages"])


def _is_paused(blocks):
    return bool(blocks) and blocks[-1]["type"].endswith(("_tool_result", "server_tool_use"))


def _prefill(sent):
    role, blocks = _turns(sent)[-1]
    if role != "assistant" or _is_paused(blocks):
        return None
    return "".join(block["text"] for block in of_type("text", blocks))


def _programmatic_calls(blocks):
    calls = of_type("tool_use", blocks)
    return [call for call in calls if (call.get("caller") or {}).get("type", "direct") != "direct"]


def _running_server_calls(turns):
    blocks = [block for _, content in turns for block in content]
    ended = {block.get("tool_use_id") for block in blocks}
    return [call["id"] for call in of_type("server_tool_use", blocks) if call["id"] not in ended]


@dataclass
class _Special(wires.Block):
    """A block with fields that only this API has."""

    fields: dict = field(default_factory=dict)


def called_from_code(*calls):
    """The blocks of a reply in which Claude's code makes these calls, and waits for them."""
    id = f"srvtoolu_{calls[0].id}"
    code = ('{"code": "await look_up()"}',)
    caller = {"caller": {"type": CODE_EXECUTION, "tool_id": id}}
    return [
        _Special("call", code, id, "code_execution", fields={"type": "server_tool_use"}),
        *(_Special("call", call.pieces, call.id, call.name, fields=caller) for call in calls),
    ]


def _code_result(id):
    output = {"stdout": "ok", "stderr": "", "return_code": 0, "content": []}
    content = {"type": "code_execution_result", **output}
    fields = {"type": "code_execution_tool_result", "tool_use_id": id, "content": content}
    return _Special("result", (), fields=fields)


class _Writer(wires.Anthropic):
    deltas = wires.Anthropic.deltas | {"result": (None, None)}

    def block(self, block, whole):
        if block.kind == "result":
            return block.fields
        if block.kind == "text":
            return {"type": "text", "text": block.whole * whole}
        return super().block(block, whole) | getattr(block, "fields", {})


class _Vendor(vendors.Messages):
    wire = _Writer()

    def container(self, blocks):
        runs_code = any(isinstance(block, _Special) for block in blocks)
        return {"container": CONTAINER} if runs_code else {}

    def end(self, blocks, id):
        delta, stop = super().end(blocks, id)
        return [delta | {"delta": delta["delta"] | self.container(blocks)}, stop]

    def whole(self, blocks, id):
        return super().whole(blocks, id) | self.container(blocks)


def with_signatures(sent, blocks):
    signed = []
    for block in blocks:
        if block.kind == "reasoning":
            so_far = [_Vendor.wire.block(earlier, True) for earlier in signed]
            signature = claude_thinking.signature_for(sent, so_far, block.whole)
            block = replace(block, signature=signature)
        signed.append(block)
    return signed


class Anthropic(Api):
    def error(self, message):
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}

    def signed(self, sent, blocks, id):
        results = map(_code_result, _running_server_calls(_turns(sent)))
        return with_signatures(sent, [*results, *blocks])

    def reply(self, sent, blocks, id):
        return vendor_reply(_Vendor(), sent, blocks, id)

    def read_by_model(self, sent):
        """The result of a programmatic call goes to the code that made it."""
        blocks = [block for _, content in _turns(sent) for block in content]
        unseen = [call["id"] for call in _programmatic_calls(blocks)]
        seen = [block for block in blocks if block.get("tool_use_id") not in unseen]
        return json.dumps(as_blocks(sent.body.get("system")) + seen)


ANTHROPIC = Anthropic(
    messages_have_content,
    text_is_not_blank,
    calls_are_answered_next,
    results_come_first,
    programmatic_results_stand_alone,
    programmatic_results_name_the_container,
    server_calls_end_before_the_user_speaks,
    model_takes_system_messages,
    system_follows_a_user_turn,
    system_precedes_an_assistant_turn,
    *PREFILL_RULES,
    at_most_four_cache_marks,
    thinking_has_no_cache_mark,
    *claude_thinking.RULES,
)
