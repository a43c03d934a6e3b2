"""The proxy's line in the log for each request. It has names and numbers, and never content."""

from __future__ import annotations

import json

from streamhooks.types.result import Result
from streamhooks.wires.codec import Json, without_none

_LONGEST_NAME = 200
_MOST_FIRED = 20


def outcome_of(result: Result | None, status: int | None) -> str:
    if result is None:  # no run was started
        return "passed" if status and status < 400 else "refused"
    if result.blocked:
        return "blocked"
    return "done" if result.error is None else "failed"


def log_line(
    route: str, status: int | None, seconds: float, result: Result | None, session_id: str | None
) -> str:
    """It is JSON in ASCII, so that no name can start a new line or steer a terminal."""
    outcome = outcome_of(result, status)
    line: Json = {"route": route, "status": status, "seconds": round(seconds, 3)}
    if session_id:
        line["session"] = session_id[:_LONGEST_NAME]
    if result is not None:
        line |= {"retries": result.retries, "findings": len(result.findings)}
        if result.findings:
            line["fired"] = _fired(result)
        if outcome == "failed":
            line["error"] = type(result.error).__name__
    return json.dumps(line | {"outcome": outcome})


def _fired(result: Result) -> list[Json]:
    """Each kind of finding once. A reason is left out, since a plugin may quote in it."""
    fired: list[Json] = []
    for finding in result.findings:
        names = {
            "plugin": finding.plugin,
            "rule": finding.rule,
            "tool": finding.tool,
        }
        entry: Json = {key: name[:_LONGEST_NAME] for key, name in without_none(names).items()}
        entry["action"] = finding.action
        if not finding.enforced:
            entry["enforced"] = False
        if entry not in fired and len(fired) < _MOST_FIRED:
            fired.append(entry)
    return fired
