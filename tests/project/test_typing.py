"""What a user's type checker makes of our API."""

import subprocess
import sys

import pytest

from tests.support.shared import ROOT

pytestmark = pytest.mark.slow

PROGRAM = """
from streamhooks import Client, Event, SyncClient
from streamhooks.events import TextDelta
from streamhooks.matching import Matcher
from streamhooks.policy import Hit, JsonStrings, Policy


async def show(client: Client) -> str:
    shown = ""
    async with client.stream("How?") as run:
        async for event in run:
            if event.type == "text_delta":
                shown += event.text
            elif event.type == "retry" and event.context != "resume":
                shown = ""
            elif event.type == "done":
                print(event.text)  # wrong
    return shown


def is_text(value: object) -> bool:
    return isinstance(value, Event) and value.is_delta and isinstance(value, TextDelta)


class Scanner:
    safe = 0

    def scan(self) -> "Scanner":
        return Scanner()

    def feed(self, piece: str) -> list[Hit]:
        return []

    def finish(self) -> list[Hit]:
        return []


SyncClient(plugins=[Policy(Scanner(), view=JsonStrings()), Policy(Matcher("a"))])
Policy("a")  # wrong
"""


def test_events_narrow_by_their_type_and_a_scanner_needs_no_base_class(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", tmp_path / "program.py"]
    report = subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout
    errors = {int(line.split(":")[1]) for line in report.splitlines() if ": error:" in line}
    wrong = {number for number, line in enumerate(PROGRAM.split("\n"), 1) if "# wrong" in line}
    assert errors == wrong, report
