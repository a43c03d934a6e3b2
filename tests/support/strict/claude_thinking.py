"""How Claude signs its thinking and checks it on return, on its own API and on Bedrock.

A signature holds three digests: of the text, of all that came before it except thinking, and of
the thinking block before it. So thinking can be removed from the start or the end of a history,
but not from its middle, as in the table "What counts as an edit" of Anthropic's "Preserved
thinking". That page was read in public copies.
"""

import re
from itertools import pairwise

from tests.support.strict.api import as_blocks, checks_origin, digest, merged_turns, seal, unseal

BINDING_BETA = "thinking-binding-controls-2026-08-01"


def version(sent):
    major, minor = re.search(r"claude-\D*(\d+)(?:-(\d)\b)?", sent.body["model"]).groups("0")
    return int(major), int(minor)


def binds_thinking(sent):
    """The models that "Prefix checks on thinking blocks" lists, and those that came after."""
    return version(sent) >= (5, 1) and "mythos-5-1" not in sent.body["model"]


def signature_for(sent, reply_so_far, text):
    history = [*_history(sent), *(("assistant", block) for block in reply_so_far)]
    return seal(text=digest(text), **_place_after(sent, history))


@checks_origin
def thinking_is_unchanged(sent):
    """The SDK's `ThinkingBlockParam`: the signature is required, and a changed block is a 400."""
    for _, block in _history(sent):
        if _is_thinking(block) and _claims(block).get("text") != digest(block["thinking"]):
            return "Invalid `signature` in `thinking` block"


@checks_origin
def neighbouring_thinking_was_written_together(sent):
    """Anthropic's "Thinking": in the latest assistant message, a run of thinking blocks must be
    as the model made it. pydantic-ai saw this error for blocks that only later became neighbours.
    """
    latest = dict(merged_turns(sent.body["messages"])).get("assistant", [])
    for first, second in pairwise(latest):
        if _is_thinking(first) and _is_thinking(second):
            one, other = _claims(first), _claims(second)
            if other["after"] != digest(first["signature"]) or other["prefix"] != one["prefix"]:
                return "`thinking` blocks in the latest assistant message cannot be modified"


def binding_control_has_its_beta(sent):
    """The SDK has `block_binding` only among its beta types, for enabled or adaptive thinking.
    Public reports give the error without the header.
    """
    thinking = sent.body.get("thinking") or {}
    betas = [name.strip() for name in sent.headers.get("anthropic-beta", "").split(",")]
    allowed = BINDING_BETA in betas and thinking.get("type") in ("enabled", "adaptive")
    if "block_binding" in thinking and not allowed:
        return "thinking.block_binding: Extra inputs are not permitted"


@checks_origin
def thinking_keeps_its_prefix(sent):
    """Anthropic's "Preserved thinking", and the SDK's `BetaThinkingBlockBindingParam`."""
    binding = (sent.body.get("thinking") or {}).get("block_binding") or {}
    if not binds_thinking(sent) or binding.get("prefix_mismatch_behavior") == "drop_block":
        return None
    history = _history(sent)
    for position, (_, block) in enumerate(history):
        if not _is_thinking(block):
            continue
        claims, place = _claims(block), _place_after(sent, history[:position])
        if claims["prefix"] != place["prefix"] or place["after"] not in (None, claims["after"]):
            return (
                "Invalid `signature` in `thinking` block. "
                "The block is bound to a different conversation."
            )


RULES = (
    binding_control_has_its_beta,
    thinking_is_unchanged,
    neighbouring_thinking_was_written_together,
    thinking_keeps_its_prefix,
)


def _is_thinking(block):
    return block["type"] == "thinking"


def _claims(block):
    return unseal(block.get("signature"))


def _history(sent):
    turns = merged_turns(sent.body["messages"])
    return [(role, block) for role, blocks in turns for block in blocks]


def _place_after(sent, history):
    thinking = [block for _, block in history if _is_thinking(block)]
    prefix = [
        [_compared(block) for block in as_blocks(sent.body.get("system"))],
        [_compared(tool) for tool in sent.body.get("tools", ())],
        [(role, _compared(block)) for role, block in history if not _is_thinking(block)],
    ]
    after = digest(thinking[-1]["signature"]) if thinking else None
    return {"prefix": digest(prefix), "after": after}


def _compared(block):
    """Cache marks may move, and a field at its default is as good as none."""
    return {key: value for key, value in block.items() if value and key != "cache_control"}
