"""The peer benchmark's harness, on the contestants that need no install. No test asserts a time."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from benchmarks.peers import chart, environments, measures, replies
from benchmarks.peers.__main__ import compare, main
from benchmarks.peers.contestants import CONTESTANTS, Library
from benchmarks.peers.table import markdown

pytestmark = pytest.mark.slow

FLOOR = CONTESTANTS[0]


@pytest.fixture(scope="module", autouse=True)
def _short_replies():
    def one_case(channel):
        return [replies.with_key(replies.cut(replies.KEY), 5, 5, channel)]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(measures, "key_cases", one_case)
        patch.setattr(measures, "CPU_DELTAS", 50)
        patch.setattr(measures, "ROUND_SECONDS", 1e-6)
        patch.setattr(measures, "HELD_DELTAS", 40)
        yield


@pytest.fixture(scope="module")
def results_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("peers") / "results.json"
    names = ["openai", "streamhooks", "streamhooks-proxy"]
    main(["--only", *names, "--rounds", "1", "--json", str(path)])
    return path


@pytest.fixture(scope="module")
def rows(results_file):
    return {row["name"]: row for row in json.loads(results_file.read_text())["rows"]}


def test_the_unguarded_sdk_leaks_the_whole_key(rows):
    row = rows["openai"]
    assert row["leaked"] == {"text": 20, "reasoning": 20, "tool_input": 20}
    assert row["unchanged"]
    assert not row["retries"]
    assert row["close"] == "reads on"


@pytest.mark.parametrize("name", ["streamhooks", "streamhooks-proxy"])
def test_streamhooks_leaks_nothing_closes_and_retries(rows, name):
    row = rows[name]
    assert row["leaked"] == {"text": 0, "reasoning": 0, "tool_input": 0}
    assert row["held"]["max"] < len(replies.KEY)
    assert row["unchanged"]
    assert row["retries"]
    assert isinstance(row["close"], float)


def test_the_chart_names_every_contestant(results_file, rows, tmp_path):
    chart.main([str(results_file), str(tmp_path / "chart.svg")])
    texts = {element.text for element in ElementTree.parse(tmp_path / "chart.svg").iter()}
    assert {row["label"] for row in rows.values()} <= texts


def test_a_contestant_that_cannot_run_gets_a_reason_and_the_run_goes_on(tmp_path, monkeypatch):
    uv = tmp_path / "uv"
    uv.write_text("#!/bin/sh\necho no such release >&2\nexit 1\n")
    uv.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(environments, "PEERS", tmp_path)
    not_installed = replace(FLOOR, library=Library("absent", "absent", ("absent==1",)))
    results = compare([not_installed, replace(FLOOR, adapter="absent:streamed"), FLOOR], rounds=1)
    table = markdown(results)
    assert "not run: could not install: no such release" in table
    assert "not run: it exited: ModuleNotFoundError" in table
    assert results["rows"][2]["leaked"]["text"] == 20
    assert "not run" in chart.svg(results["rows"])


def test_only_the_key_counts_as_a_leak():
    for reply in replies.key_cases("text"):
        text = "".join(reply.deltas) + replies.SECOND_REPLY
        assert "".join(character for character in text if character in replies.KEY) == replies.KEY


def test_lost_white_space_does_not_count_as_held_back():
    assert measures.position_after("One.Two", "One.\n\nTwo three", 0) == len("One.\n\nTwo")
