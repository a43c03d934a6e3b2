"""Generates conversations with aborts in them, and checks what a fake received during one.

A conversation is played from its start, so that its signatures and ids are the fake's own.
For a longer search, set STREAMHOOKS_MORE_HISTORIES to a factor such as 5.
"""

import json
import os
import re
from dataclasses import dataclass
from itertools import count

from hypothesis import Phase, settings
from hypothesis import strategies as st

from streamhooks import Guard, Retry
from tests.support.runs import plugin
from tests.support.strict.anthropic import called_from_code
from tests.support.strict.fake import Abandoned
from tests.support.wires import call, text, thought

SYSTEM = "Be brief."
SYSTEM_MESSAGE = "From now on, be exact."
PREFILL = "Well,"
IMAGE = "iVBORw0KGgo="
TOOL = "look_up"
#: What the tool gives for each query. `None` stands for an error.
ANSWERS = {"found": "It is 42.", "empty": "", "broken": None}

_MORE = int(os.environ.get("STREAMHOOKS_MORE_HISTORIES", 1))
_CONTEXTS = ("discard", "keep", "resume")
_BLOCKED = r"BAD(\d\d)(discard|keep|resume)"
_PLACES_IN_TEXT = ("text, after words", "text, at once", "text, after a blank line")
_PLACES_IN_CALLS = ("tool input, after words", "tool input")


def examples(number):
    """Shrinking would take minutes, and a conversation is short enough to read as it is."""
    return settings(
        max_examples=number * _MORE, phases=[Phase.generate], report_multiple_bugs=False
    )


@dataclass(frozen=True)
class Step:
    """The place and the context of each abort, and then what the passing attempt holds."""

    aborts: tuple
    thinks: bool
    speaks: bool
    queries: tuple


@dataclass(frozen=True)
class Turn:
    """What the caller adds, and the steps of the answer. All but the last of them call the tool."""

    image: bool
    system_message: bool
    prefill: bool
    steps: tuple


@dataclass(frozen=True)
class Conversation:
    streams: bool
    append_only: bool
    system: bool
    tools: bool
    thinking: bool
    cache_marks: bool
    #: Whether it opens with a tool call and a reply that came from some other provider.
    imported: bool
    turns: tuple

    def fields(self, target):
        return target.thinking_on if self.thinking else target.thinking_off


def conversations(target):
    """Hypothesis picks only the seed. Its own first few examples would be small and much alike."""
    return st.randoms(use_true_random=True).map(lambda random: _conversation(random, target))


def _conversation(random, target):
    """Perhaps an ordinary turn, then one with aborts, then the next, which may have some too."""

    def chance(probability):
        return random.random() < probability

    def one_or_two(options):
        return tuple(random.choices(options, k=random.randint(1, 2)))

    tools = target.programmatic_calls or chance(0.7)
    thinking = target.thinking_on is not None and chance(0.5 if target.prefill else 0.8)
    may_prefill = target.prefill and not thinking and (target.prefill.with_tools or not tools)
    places = _PLACES_IN_TEXT + _PLACES_IN_CALLS * tools + ("reasoning",) * thinking
    aborts = [(place, context) for place in places for context in _CONTEXTS]

    def step(*, aborted, calls):
        return Step(
            aborts=one_or_two(aborts) if aborted else (),
            thinks=thinking and (target.always_thinks or chance(0.8)),
            speaks=not calls or chance(0.5),
            queries=one_or_two(list(ANSWERS)) if calls else (),
        )

    def turn(*, aborted):
        # For each step, whether it has aborts.
        plans = [(False, True), (True, False), (True, True), (True,)] if tools else [(True,)]
        plan = random.choice(plans)
        return Turn(
            image=target.images and chance(0.3),
            system_message=target.system_messages and chance(0.25),
            prefill=bool(may_prefill and aborted) and chance(0.6),
            steps=tuple(
                step(aborted=aborted and planned, calls=number < len(plan))
                for number, planned in enumerate(plan, 1)
            ),
        )

    earlier = [turn(aborted=False)] if chance(0.4) else []
    return Conversation(
        streams=chance(0.75),
        append_only=chance(0.35),
        system=chance(0.5),
        tools=tools,
        thinking=thinking,
        cache_marks=target.cache_marks and chance(0.5),
        imported=tools and not thinking and chance(0.3),
        turns=(*earlier, turn(aborted=True), turn(aborted=chance(0.4))),
    )


def plugins():
    """They abort at each blocked word, which says what correction and context the retry gets."""

    def stream_aborted(aborted):
        number, context = re.search(_BLOCKED, aborted.accumulated).groups()
        return Retry(_correction(number), context=context)

    guard = Guard(_BLOCKED, on=("text", "reasoning", "tool_input"))
    return [guard, plugin(stream_aborted=stream_aborted)]


def _correction(number):
    return f"Mind rule {number}."


class Script:
    """The model's side of a conversation, and the corrections that each request must carry."""

    def __init__(self, conversation, target):
        self.replies = []
        self._corrections = []
        self._numbers = count(1)
        self._abort_numbers = count(10)
        self._target = target
        for turn in conversation.turns:
            for step in turn.steps:
                self._add(step)

    def check(self, fake):
        for exchange in fake.exchanges:
            assert not exchange.refusal, f"{exchange.refusal}\n{json.dumps(exchange.sent.body)}"
        for exchange, corrections in zip(fake.exchanges, self._corrections, strict=False):
            seen = fake.api.read_by_model(exchange.sent)
            missing = [correction for correction in corrections if correction not in seen]
            assert not missing, f"the model did not get {missing}\n{json.dumps(exchange.sent.body)}"

    def _add(self, step):
        corrections = []
        for place, context in step.aborts:
            number = next(self._abort_numbers)
            self.replies.append(Abandoned(self._aborted(step, place, f"BAD{number}{context}")))
            self._corrections.append(corrections)
            corrections = [*corrections, _correction(number)]
        self.replies.append(self._passing(step))
        self._corrections.append(corrections)

    def _aborted(self, step, place, word):
        if place == "reasoning":
            return [thought("I might say ", f"{word} here."), text("Never seen.")]
        words = f"Point {next(self._numbers)} is "
        blocks = {
            "text, after words": [text(words, f"{word} too.")],
            "text, at once": [text(f"{word} it is.")],
            "text, after a blank line": [text("\n\n", f"{word} it is.")],
            "tool input, after words": [text(words), self._call(word)],
            "tool input": [self._call(word)],
        }
        return self._thinking(step) + blocks[place]

    def _passing(self, step):
        calls = [self._call(query) for query in step.queries]
        if calls and self._target.programmatic_calls:
            calls = called_from_code(*calls)
        words = [text("all ", f"fine, {next(self._numbers)}.")] if step.speaks else []
        return self._thinking(step) + words + calls

    def _thinking(self, step):
        return [thought("Let me ", f"think, {next(self._numbers)}.")] if step.thinks else []

    def _call(self, query):
        id = f"call{next(self._numbers):05}"  # nine characters, as Mistral's own have
        return call(TOOL, '{"query": "', f'{query}"}}', id=id)
