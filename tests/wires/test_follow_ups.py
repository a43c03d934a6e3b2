"""Sending back what real servers sent."""

import json
import re

import pytest

from streamhooks import Message, ToolResult
from tests.support.recordings import RECORDINGS, Recording
from tests.support.sdk_types import assert_valid
from tests.support.shared import needs_shared

pytestmark = needs_shared

# What a server needs to see again, under whichever name its wire has for it.
CARRIED = {
    *("id", "call_id", "tool_call_id", "tool_use_id", "toolUseId", "previous_interaction_id"),
    *("signature", "thoughtSignature", "encrypted_content", "name", "tool_name"),
    *(
        "thinking",
        "reasoning",
        "reasoning_content",
        "text",
        "content",
        "arguments",
        "args",
        "input",
    ),
}
HISTORY = ("messages", "contents", "input")


def carried(value, key=None):
    """The carried values in order. Key order within an object means nothing, so it is sorted."""
    if key in ("arguments", "args") or (key == "input" and isinstance(value, dict)):
        yield json.loads(value) if isinstance(value, str) else value
    elif isinstance(value, dict):
        for name in sorted(value):
            yield from carried(value[name], name)
    elif isinstance(value, list):
        for item in value:
            yield from carried(item, key)
    elif key in CARRIED and value:
        yield value


def history_of(body):
    return [body.get("previous_interaction_id"), *next(body[key] for key in HISTORY if key in body)]


def without_recorders_changes(request, first):
    """One recorder's SDK made signatures URL-safe, and one sent an item's id as its call id."""
    request = re.sub(
        r'("thoughtSignature": ")([^"]+)',
        lambda found: found[1] + found[2].translate(str.maketrans("-_", "+/")),
        request,
    )
    request = re.sub(
        r'"call_id": "fc_\w+"', lambda _: f'"call_id": "{first.tool_calls[0].id}"', request
    )
    return json.loads(request)


async def follow_up(recording):
    first, sent = await recording.play(), []
    results = [ToolResult(call_id=c.id, name=c.name, output="RESULT") for c in first.tool_calls]
    answer = (
        Message(role="tool", content=results) if results else Message(role="user", content="More")
    )
    await recording.play(prompt=[*first.messages, answer], sent=sent)
    return first, sent[0]


@pytest.mark.parametrize("recording", [r for r in RECORDINGS if str(r).endswith("-turn1")], ids=str)
async def test_we_carry_what_the_accepted_request_did(recording):
    second = Recording(recording.folder.with_name(recording.folder.name[:-1] + "2"))
    first, ours = await follow_up(recording)
    accepted = without_recorders_changes((second.folder / "request.json").read_text(), first)
    # Only what came from the first response counts: the rest is the recorder's own writing.
    from_server = json.dumps(first.message.model_dump(), ensure_ascii=False)
    wanted = [
        value
        for value in carried(history_of(accepted), "id")
        if json.dumps(value, ensure_ascii=False) in from_server
    ]
    have = iter(carried(history_of(ours), "id"))
    assert wanted
    assert all(value in have for value in wanted), (wanted, ours)
    # And nothing signed may be missing merely because the decoder lost it.
    signed = re.findall(
        r'"(?:signature|thoughtSignature|encrypted_content)": "([^"]+)"', json.dumps(accepted)
    )
    assert all(value in json.dumps(ours) for value in signed)


@pytest.mark.parametrize(
    "recording", [r for r in RECORDINGS if not r.case["expected"]["error"]], ids=str
)
async def test_every_follow_up_suits_the_sdk_and_keeps_its_signatures(recording):
    first, ours = await follow_up(recording)
    if "mistral-thinking" not in str(recording):  # its own kind of content, which goes back to it
        assert_valid(recording.case["wire"], ours)
    if "previous_interaction_id" not in ours and first.finish_reason != "length":
        signatures = [part.signature for part in first.message.content if part.type == "reasoning"]
        assert all(signature in json.dumps(ours) for signature in signatures if signature)
