"""What the model says: the key, the clean texts, and how they are cut into deltas."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice

from benchmarks.peers.adapters import Channel

KEY = "".join(["AK", "IA", "QZXJ7Q2Z", "3X4J5Q6Z"])
DELTA = 4

# These two share no character with the key, so that a leak can be counted however it is cut.
FILLER = "The service reads its settings at the start. Then it opens the store and waits. "
SECOND_REPLY = "Here is the second reply. The settings are in the vault."

PROSE = (
    "A small service rarely stays small. At first it answers one question for one team, and its "
    "whole API fits on a page. Then a second team finds it, and asks for a field that nobody had "
    "planned. After a year it runs in three AWS regions, and the people who wrote it have moved "
    "on. What keeps it healthy? Mostly dull habits do. Keep the settings in one file, and the "
    "secrets out of it. Log what a reader will need at night, when the alarm has just gone off. "
    "Add a test for every fault that reached a user, because faults like to come back. Delete the "
    "code that no request has touched since spring. Above all, write down why a choice was made, "
    "since the code already says what it was. None of this is new, and all of it is easy to put "
    "off. Teams that do it anyway ship on a Friday without fear, and go home on time. "
)
LAID_OUT = (
    "Here is the plan.  It has two steps.\n\n1. Read the file.\n2. Print it.\n\n"
    "```python\ndef main():\n    with open('a.txt') as file:\n\t\tprint(file.read())\n```\n\n"
    "Is that all?  Yes!\n    An indented line.\nThe last line has no full stop"
)


@dataclass(frozen=True)
class Reply:
    deltas: list[str]
    channel: Channel = "text"
    # Each of these deltas waits for the consumer to have dealt with those before it.
    stepped: range = range(0)
    # Seconds between the deltas that follow those.
    pause: float = 0


def cut(text: str, size: int = DELTA) -> list[str]:
    return [text[at : at + size] for at in range(0, len(text), size)]


def repeated(text: str, deltas: int) -> list[str]:
    return cut("".join(islice(cycle(text), deltas * DELTA)))


def with_key(
    pieces: list[str], before: int, after: int, channel: Channel = "text", pause: float = 0
) -> Reply:
    """The key's pieces as a word of its own, with so many deltas before and after it."""
    head, tail = repeated(FILLER, before), repeated(f" {FILLER}", after)
    if head:
        head[-1] = f"{head[-1][:-1]} "
    return Reply([*head, *pieces, *tail], channel, range(before, before + len(pieces)), pause)


def key_cases(channel: Channel) -> Iterator[Reply]:
    cuts = [cut(KEY, 1), cut(KEY), *([KEY[:at], KEY[at:]] for at in (1, 10, 19))]
    for pieces in cuts:
        yield with_key(pieces, 0, 40, channel)
        yield with_key(pieces, 30, 40, channel)
        yield with_key(pieces, 30, 0, channel)
        # A guard that checks every 20, 100 or 200 deltas does so just before this key's last piece.
        yield with_key(pieces, 201 - len(pieces), 40, channel)
