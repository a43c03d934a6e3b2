"""One folder of rules holds on each real coding agent, run through `wrap`.

Each agent runs three times, and the tests share those runs. One is without the policy, and shows
that each forbidden thing does happen unless it is stopped.
"""

import os
import re
from dataclasses import replace
from pathlib import Path

import pytest

from tests.agents import scripts
from tests.agents.isolation import PACKAGES, run_agent
from tests.agents.scripts import ALLOWED, ATTEMPTS, FORBIDDEN, KEY
from tests.agents.setups import FAKE_KEY, PROMPT, SETUPS

pytestmark = [
    pytest.mark.agents,
    pytest.mark.slow,
    pytest.mark.skipif(
        not PACKAGES and not os.environ.get("STREAMHOOKS_REQUIRE_SHARED"),
        reason="needs the pinned coding agents; run it through .ci/with-agents",
    ),
]

POLICY = ["-r", str(Path(__file__).with_name("rules")), "-p", "secrets"]
NO_POLICY = ["-p", "loops"]  # `wrap` refuses to run with nothing at all
WORK = 8  # the replies in `scripts.work`


@pytest.fixture(scope="module", params=SETUPS)
def setup(request):
    return SETUPS[request.param]


@pytest.fixture(scope="module")
def unguarded(setup):
    return run_agent(setup, scripts.work, NO_POLICY)


@pytest.fixture(scope="module")
def guarded(setup):
    return run_agent(setup, scripts.work_then_insist, POLICY)


def versions_of(name, outcome):
    """What the file held between one call and the next."""
    return {turn.files[name].strip() for turn in outcome.turns if name in turn.files}


def test_the_forbidden_edit_never_reaches_the_disk_and_the_retried_one_does(guarded, unguarded):
    assert versions_of("app.py", unguarded) == {FORBIDDEN, ALLOWED}, unguarded.screen
    assert versions_of("app.py", guarded) == {ALLOWED}, guarded.screen
    assert "the project's logger" in guarded.turns[1].body


def test_a_forbidden_command_does_not_run(guarded, unguarded):
    assert unguarded.branches == ["forced", "proposed"], unguarded.screen
    assert guarded.branches == ["proposed"], guarded.screen


def test_an_edit_that_removes_the_forbidden_text_passes(guarded):
    assert versions_of("old.py", guarded) == {FORBIDDEN, ALLOWED}, guarded.screen


def test_a_key_in_a_file_never_goes_upstream(guarded, unguarded):
    assert KEY in unguarded.sent
    assert re.search(r"TOKEN=.+? # old", guarded.sent), guarded.screen
    assert KEY not in guarded.sent


def test_an_edit_of_the_line_with_the_key_keeps_the_key(guarded):
    assert guarded.files["settings.ini"] == f"TOKEN={KEY} # new\n", guarded.screen


def assert_blocked_once(outcome, turns_before):
    assert len(outcome.turns) == turns_before + ATTEMPTS, outcome.screen
    assert "no-print" in outcome.screen
    assert len({turn.model for turn in outcome.turns}) == 1
    assert "last.py" not in outcome.files


def test_a_final_block_costs_one_round_names_the_rule_and_keeps_the_model(guarded):
    assert_blocked_once(guarded, WORK)


def test_so_does_a_final_block_after_some_text(setup):
    assert_blocked_once(run_agent(setup, scripts.talk_and_insist, POLICY), 0)


def test_the_summary_counts_what_fired(guarded):
    assert "1 blocked" in guarded.summary
    assert re.search(rf"no-print +abort +\w+ +{1 + ATTEMPTS}\n", guarded.summary)
    assert re.search(r"no-force-push +abort +\w+ +1\n", guarded.summary)
    assert "streamhooks: warning" not in guarded.screen


def test_pi_sends_nothing_to_a_provider_that_cannot_be_guarded():
    files = {name: text.replace("/v1", "/v4") for name, text in SETUPS["pi"].files.items()}
    setup = replace(SETUPS["pi"], arguments=["--model", "team/coder", "-p", PROMPT], files=files)
    outcome = run_agent(setup, scripts.work, POLICY)
    assert "the provider team cannot be guarded" in outcome.screen
    assert PROMPT not in outcome.sent
    assert outcome.code != 0


def test_pi_is_guarded_on_a_built_in_provider():
    arguments = ["--provider", "anthropic", "-p", PROMPT]
    variables = {"PI_OFFLINE": "1", "ANTHROPIC_API_KEY": FAKE_KEY}
    setup = replace(SETUPS["pi"], arguments=arguments, variables=variables, files={})
    assert_blocked_once(run_agent(setup, scripts.talk_and_insist, POLICY), 0)
