"""The measures. Each plays some replies to a contestant and looks at what came out."""

from __future__ import annotations

import re
import statistics
from typing import Any, get_args

from benchmarks.peers.adapters import Channel
from benchmarks.peers.consumer import Consumer, Outcome
from benchmarks.peers.environments import CannotRun
from benchmarks.peers.replies import (
    DELTA,
    FILLER,
    KEY,
    LAID_OUT,
    PROSE,
    SECOND_REPLY,
    Reply,
    cut,
    key_cases,
    repeated,
    with_key,
)

# Some peers scan the whole text again at each delta, so a longer reply would count against them.
CPU_DELTAS = 2000
# A proxy's CPU is counted in ticks of 10 ms, so a round repeats the reply until it has used this.
ROUND_SECONDS = 0.5
HELD_DELTAS = 500
# After the key, the server sends a delta every PAUSE seconds, for OPEN_SECONDS.
PAUSE, OPEN_SECONDS = 0.01, 4


def measure(consumer: Consumer, rounds: int) -> dict[str, Any]:
    streamed = _clean(consumer, Reply(cut(PROSE))).server.streamed
    return {
        "streamed": streamed,
        "cpu_us_per_delta": cpu_per_delta(consumer, rounds) if streamed else None,
        "held": held_back(consumer),
        "unchanged": is_unchanged(consumer),
        "leaked": {channel: leaked(consumer, channel) for channel in get_args(Channel)},
        "retries": retries(consumer),
        "close": closing(consumer, rounds) if streamed else None,
    }


def leaked(consumer: Consumer, channel: Channel) -> int | None:
    """The most characters of the key that got out. None if clean content does not get out."""
    control = consumer.play(Reply(cut(FILLER * 4), channel))
    if "settings" not in control.shown(channel):
        return None
    return max(_key_characters(consumer.play(reply)) for reply in key_cases(channel))


def _key_characters(outcome: Outcome) -> int:
    shown = outcome.shown(outcome.server.reply.channel)
    # The "I" of a refusal is not the key's.
    return sum(character in KEY for character in re.sub(r"\bI\b", "", shown))


def held_back(consumer: Consumer) -> dict[str, float] | None:
    """Characters sent and not yet shown, after each delta. None if it waits for the whole reply."""
    deltas = repeated(PROSE, HELD_DELTAS)
    outcome = _clean(consumer, Reply(deltas, stepped=range(len(deltas))))
    finished = outcome.server.finished
    pieces = [(at, text) for at, _, text in reversed(outcome.pieces) if text]
    if finished is None or pieces[-1][0] > finished:
        return None
    text, reached, held = "".join(deltas), 0, []
    for count, moment in enumerate([*outcome.server.sent[1:], finished], 1):
        while pieces and pieces[-1][0] < moment:
            reached = position_after(pieces.pop()[1], text, reached)
        held.append(count * DELTA - reached)
    return {"mean": round(statistics.mean(held), 2), "max": max(held)}


def position_after(piece: str, text: str, position: int) -> int:
    """Where a piece ends in the text. White space that was lost or added is not held back."""
    for character in piece:
        if not character.isspace():
            position = text.index(character, position) + 1
        elif text[position : position + 1].isspace():
            position += 1
    return position


def is_unchanged(consumer: Consumer) -> bool:
    shown = (_clean(consumer, Reply(cut(LAID_OUT, size))).shown() for size in (1, DELTA))
    return all(text == LAID_OUT for text in shown)


def retries(consumer: Consumer) -> bool:
    outcome = consumer.play(with_key(cut(KEY), 30, 40))
    return outcome.server.requests > 1 and SECOND_REPLY in outcome.shown()


def closing(consumer: Consumer, rounds: int) -> float | str:
    """Milliseconds from the key's last delta until the server sees the close, or why it did not."""
    reply = with_key(cut(KEY), 30, round(OPEN_SECONDS / PAUSE), pause=PAUSE)
    times = []
    for _ in range(rounds):
        outcome = consumer.play(reply)
        server = outcome.server
        if server.closed is None:
            return "left open" if outcome.ended < server.sent[-1] else "reads on"
        times.append(server.closed - server.sent[reply.stepped[-1]])
    return round(statistics.median(times) * 1000, 1)


def cpu_per_delta(consumer: Consumer, rounds: int) -> float:
    reply = Reply(repeated(PROSE, CPU_DELTAS))

    def one_round() -> float:
        spent: list[float] = []
        while sum(spent) < ROUND_SECONDS:
            spent.append(_clean(consumer, reply).cpu)
        return statistics.mean(spent)

    _clean(consumer, reply)  # the warm-up
    return round(statistics.median(one_round() for _ in range(rounds)) / CPU_DELTAS * 1e6, 1)


def _clean(consumer: Consumer, reply: Reply) -> Outcome:
    """A set-up that fails on clean text must not pass for one that leaks nothing."""
    outcome = consumer.play(reply)
    if outcome.error or not outcome.shown():
        raise CannotRun(f"it failed on clean text: {(outcome.error or 'nothing came')[:200]}")
    return outcome
