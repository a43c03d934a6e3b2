"""Bedrock's Converse, whose rules depend on the model's family.

Roles need not alternate: pydantic-ai found that Bedrock joins neighbouring turns of one role.
"""

import re
from functools import wraps
from itertools import pairwise
from urllib.parse import unquote

from tests.support.server import json_reply
from tests.support.strict import anthropic, claude_thinking
from tests.support.strict.api import Api, Sent, merged_turns, objects_with
from tests.support.wires import WRITERS

_MISTRAL_3 = "mistral-large-3|ministral-3"


def starts_with_the_user(sent):
    """pydantic-ai, which found that only these families also take the assistant first."""
    if _turns(sent)[0][0] != "user" and not _model_is(sent, f"anthropic|qwen|{_MISTRAL_3}"):
        return "A conversation must start with a user message."


def text_is_not_blank(sent):
    """Only bug reports: earendil-works/pi 4975, and NousResearch/hermes-agent 55092 for results."""
    blocks = [block for _, content in _turns(sent) for block in content]
    blocks += [inner for result in _all("toolResult", blocks) for inner in result["content"]]
    if any(not text.strip() for text in _all("text", blocks)):
        return "The text field in the ContentBlock object is blank."


def calls_are_answered_next(sent):
    """Inferred from Claude's own API. No source for Converse was opened."""
    nothing = [(None, [])]
    for (_, before), (_, after) in pairwise(nothing + _turns(sent) + nothing):
        calls = sorted(call["toolUseId"] for call in _all("toolUse", before))
        answers = sorted(result["toolUseId"] for result in _all("toolResult", after))
        if calls != answers:
            return f"toolUse ids {calls} are followed by toolResult ids {answers}"


def tool_blocks_have_a_tool_config(sent):
    """pydantic-ai."""
    if any(objects_with("toolUseId", sent.body["messages"])) and "toolConfig" not in sent.body:
        return "toolConfig must be defined when using toolUse and toolResult content blocks."


def results_stand_alone(sent):
    """pydantic-ai for the families, and langchain-ai/langchain-aws 141 for the error."""
    if not _model_is(sent, r"meta\.|writer\.|mistral\.") or _model_is(sent, _MISTRAL_3):
        return None
    for _, blocks in _turns(sent):
        kinds = {kind for block in blocks for kind in block} - {"cachePoint"}
        if kinds > {"toolResult"}:
            return "Conversation blocks and tool result blocks cannot be provided in the same turn."


def writer_takes_no_status(sent):
    """pydantic-ai."""
    results = [result for _, blocks in _turns(sent) for result in _all("toolResult", blocks)]
    if _model_is(sent, r"writer\.") and any("status" in result for result in results):
        return "This model doesn't support the status field. Remove status and try again."


def _for_claude(rule):
    """AWS's own "Preserved thinking" describes the same checks. The rest is inferred."""

    @wraps(rule)
    def on_bedrock(sent):
        return rule(_as_messages_request(sent)) if _model_is(sent, "claude") else None

    return on_bedrock


def _model_is(sent, pattern):
    return bool(re.search(pattern, unquote(sent.path)))


def _turns(sent):
    return merged_turns(sent.body["messages"])


def _all(kind, blocks):
    return [block[kind] for block in blocks if kind in block]


def _as_messages_request(sent):
    native = sent.body.get("additionalModelRequestFields", {})
    body = {
        "model": unquote(sent.path),
        "thinking": native.get("thinking"),
        "system": _as_claude_blocks(sent.body.get("system", ())),
        "tools": _as_claude_blocks(sent.body.get("toolConfig", {}).get("tools", ())),
        "messages": [
            {"role": role, "content": _as_claude_blocks(blocks)} for role, blocks in _turns(sent)
        ],
    }
    return Sent(body, headers={"anthropic-beta": ",".join(native.get("anthropic_beta", ()))})


def _as_claude_blocks(blocks):
    return [_as_claude_block(block) for block in blocks if "cachePoint" not in block]


def _as_claude_block(block):
    match block:
        case {"reasoningContent": {"reasoningText": thinking}}:
            signature = thinking.get("signature")
            return {"type": "thinking", "thinking": thinking["text"], "signature": signature}
        case {"toolResult": result}:
            return {"type": "tool_result", **result}
    return {"type": next(iter(block)), **block}


class Bedrock(Api):
    writer = WRITERS["bedrock"]

    def error(self, message):
        return {"message": message}

    def error_reply(self, refusal):
        return json_reply(self.error(refusal.message), 400, x_amzn_errortype="ValidationException")

    def is_streamed(self, sent):
        return sent.path.endswith("/converse-stream")

    def signed(self, sent, blocks, id):
        return anthropic.with_signatures(_as_messages_request(sent), blocks)


BEDROCK = Bedrock(
    starts_with_the_user,
    text_is_not_blank,
    calls_are_answered_next,
    tool_blocks_have_a_tool_config,
    results_stand_alone,
    writer_takes_no_status,
    *map(
        _for_claude,
        (anthropic.results_come_first, *anthropic.PREFILL_RULES, *claude_thinking.RULES),
    ),
)
