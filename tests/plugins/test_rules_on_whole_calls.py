"""Conditions on the syntax of a finished call, whose long strings are not scanned a second time."""

import json
import random
from unittest.mock import AsyncMock

import anyio
import pytest

from streamhooks._util.text_buffer import TextBuffer
from streamhooks.hooks.arguments import Delta, Passage, ToolInfo
from streamhooks.matching.matcher import Scan
from streamhooks.policy import CallScan
from streamhooks_rules.plan import RuleSet
from streamhooks_rules.whole_call import WholeCall
from tests.support.rules import rule

FILLER = "some text " * 40


def rule_set(*conditions):
    return RuleSet([rule(f"condition: {json.dumps(each)}") for each in conditions])


async def matching(rules, arguments):
    text = json.dumps(arguments)
    passage = Passage("tool_input", TextBuffer(), tool=ToolInfo("call", "deploy"))
    call = CallScan(Delta(passage, text, 0, 0))
    call.feed(text)
    call.finish()
    return await WholeCall(text, call).matching(rules)


@pytest.mark.parametrize(
    ("condition", "fires"),
    [
        ("target.*middle", True),  # from a key, far into its value
        ("(?<=the end...)force", True),  # it looks back into the value before
        (r"\bforce\b", True),
        ("8080", True),
        ("middle", False),
        ("middle.*force|force", False),  # the match that begins in the value takes in the key
        ("(?<!the end...)force", False),
    ],
)
async def test_beside_long_strings(condition, fires):
    arguments = {"target": f"{FILLER}middle {FILLER}the end", "force": FILLER, "port": 8080}
    assert await matching(rule_set(condition), arguments) == [(0, False)] * fires


async def test_as_if_all_were_scanned(monkeypatch):
    chance = random.Random(1)
    words = ["ab", "b", "c", "\n", '"', "\\", "x" * 70, "y " * 50]
    conditions = ["ab.*c", "(?<=b...)c", r"\w{0,9}?bc", "b[^c]{60,}c", "(?m)^c.{3}b", r"\bab\b"]
    sets = [rule_set(condition) for condition in conditions]
    cases = []
    for _ in range(400):
        keys = chance.sample(["ab", "b", "c", "k"], 3)
        arguments = {key: "".join(chance.choices(words, k=chance.randrange(9))) for key in keys}
        cases.append((chance.choice(sets), arguments))
    quick = [await matching(*case) for case in cases]
    never_clean = AsyncMock(return_value=False)
    monkeypatch.setattr(WholeCall, "_is_clean_outside_long_strings", never_clean)
    assert quick == [await matching(*case) for case in cases]
    assert 50 < sum(map(bool, quick)) < 350


async def test_a_file_is_not_scanned_again(monkeypatch):
    fed = []
    feed = Scan.feed
    monkeypatch.setattr(Scan, "feed", lambda self, text: fed.append(text) or feed(self, text))
    assert await matching(rule_set("force"), {"path": "a.txt", "content": FILLER * 100}) == []
    assert 0 < sum(map(len, fed)) < len(FILLER)


async def test_each_condition_for_the_syntax_keeps_its_own_number():
    rules = rule_set("absent", '"dry":false', "nothing", '"force":true')
    assert (3, True) in await matching(rules, {"force": True})
    assert {number for number, _ in await matching(rules, {"force": True})} == {3}


async def test_other_tasks_run_while_a_long_call_is_matched():
    turns = 0

    async def count_turns():
        nonlocal turns
        while True:
            turns += 1
            await anyio.lowlevel.checkpoint()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(count_turns)
        found = await matching(rule_set('"force":true'), {"text": FILLER * 1000, "force": True})
        tasks.cancel_scope.cancel()
    assert (0, True) in found
    assert turns > 10
