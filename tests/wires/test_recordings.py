"""Decoding what real servers sent."""

import copy
import json
import random
import re
import struct

import pytest

from streamhooks import Guard, IncompleteStreamError, ProviderError
from streamhooks.providers.captured import CapturedResponse
from streamhooks.wires import load_wire
from streamhooks.wires.response import ResponseReader
from tests.support.recordings import RECORDINGS
from tests.support.runs import cut_at, play
from tests.support.shared import needs_shared

pytestmark = [needs_shared, pytest.mark.usefixtures("quick_backoff")]

STREAMS = [each for each in RECORDINGS if each.case["streaming"]]
# It holds back every word and never fires, so the gate must give all of it back.
HOLDS = Guard(r"\w+\0", on=["text", "reasoning", "tool_input"])


def summary(result, expected):
    parts = result.message.content
    has_ids = any(call["id"] for call in expected["tool_calls"])
    return {
        "text": result.text,
        "reasoning": result.reasoning,
        "tool_calls": [
            # Where the server sent no id, we make one up.
            {"id": call.id if has_ids else None, "name": call.name, "arguments": call.arguments}
            for call in result.tool_calls
        ],
        "provider_tool_calls": sum(p.type == "tool_call" and p.provider_executed for p in parts),
        "images": sum(part.type == "image" for part in parts),
        "finish": result.finish_reason,
        "input_tokens": result.usage.input_tokens,
        "output_tokens": result.usage.output_tokens,
        "model": result.model,
        "error": result.error is not None,
    }


def test_the_recordings_are_there():
    assert len(RECORDINGS) == 154


@pytest.mark.parametrize("recording", RECORDINGS, ids=str)
async def test_whole_and_in_pieces(recording):
    case, body = recording.case, recording.body
    expected = case["expected"]
    cuts = [[body], cut_at(body, random.Random(1).choices(range(len(body)), k=len(body) // 40))]
    if case["wire"] == "openai-chat":
        cuts.append([bytes([byte]) for byte in body])
    for pieces in cuts:
        plugins = [HOLDS] if len(pieces) > 1 and not expected["error"] else []
        result = await recording.play(pieces, plugins=plugins)
        assert summary(result, expected) == expected
        if expected["error"]:
            assert isinstance(result.error, ProviderError)
            assert result.error.status == (None if case["status"] == 200 else case["status"])
            assert json.dumps(result.error.message)[1:15].encode() in body
            assert not result.error.message.startswith("{")


@pytest.mark.parametrize("recording", RECORDINGS, ids=str)
async def test_replay_from_the_file_alone(recording):
    response = CapturedResponse(recording.folder / "body", recording.body, recording.case["wire"])
    result = (await play(response, client={"think_tags": False})).result
    expected = recording.case["expected"]
    assert summary(result, expected) == expected


def events_of(recording):
    body = recording.body
    if recording.case["wire"] != "bedrock":
        return re.findall(rb"(?s).+?(?:\n[\r\n]+|\n(?=\{)|\Z)", body)
    frames = []
    while body:
        (size,) = struct.unpack(">I", body[:4])
        frames.append(body[:size])
        body = body[size:]
    return frames


ENDS = {
    "openai-chat": rb'"finish_reason": ?"|data: \[DONE\]',
    "openai-responses": rb'"type": ?"response\.(completed|incomplete)"',
    "anthropic": rb'"type": ?"message_stop"',
    "gemini-interactions": rb'"event_type": ?"interaction\.completed"',
    "ollama": rb'"done": ?true',
    "cohere": rb'"type": ?"message-end"',
    "bedrock": rb"messageStop",
}


def outcome_of_ending_after(reader):
    """What the decoder says if the body ends here. It is copied, so that reading can go on."""
    try:
        ending = copy.deepcopy(reader._decoder)
        list(ending.finish())
    except IncompleteStreamError:
        return False
    return True


@pytest.mark.parametrize(
    "recording", [s for s in STREAMS if not s.case["expected"]["error"]], ids=str
)
async def test_cut_short_at_every_event(recording):
    wire, events = recording.case["wire"], events_of(recording)
    assert b"".join(events) == recording.body
    # Gemini has no last event: only its very last chunk ends it, whatever STOP came before.
    ends = (n for n, event in enumerate(events) if wire in ENDS and re.search(ENDS[wire], event))
    last_needed = next(ends, len(events) - 1)
    reader = ResponseReader(load_wire(wire), streamed=True)
    for number, event in enumerate(events):
        for item in reader.objects(event):
            list(reader.decode(item))
        assert outcome_of_ending_after(reader) == (number >= last_needed), number
    for count in {0, last_needed // 2, last_needed}:
        pieces = [*events[:count], events[count][: len(events[count]) // 2]]
        result = await recording.play(pieces)
        assert (type(result.error), result.tool_calls) == (IncompleteStreamError, ())
