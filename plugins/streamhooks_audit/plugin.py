"""The audit plugin."""

from __future__ import annotations

import json
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import anyio.to_thread

from streamhooks import ConfigError, Finding, Result, RunInfo, hookimpl
from streamhooks_audit.log_file import append

FORMAT_VERSION = 1


class Audit:
    """Appends to `path` when a run ends. `metadata` names the keys of a run's to log."""

    def __init__(
        self, path: Path | str = "streamhooks-audit.jsonl", *, metadata: str | Sequence[str] = ()
    ) -> None:
        self._path = Path(os.path.expanduser(path)).absolute()
        self._metadata = [metadata] if isinstance(metadata, str) else list(metadata)
        try:
            append(self._path, b"")
        except OSError as error:
            raise ConfigError(f"{path}: {error.strerror}") from None

    @hookimpl
    def stream_request(self, run_state: dict[str, Any]) -> None:
        run_state.setdefault("began", time.monotonic())

    @hookimpl(trylast=True)
    async def stream_end(self, result: Result, run: RunInfo, run_state: dict[str, Any]) -> None:
        now = time.monotonic()
        records = self._records(result, run, now - run_state.get("began", now))
        # ASCII, so that nothing in a name or a reason can split a line or act on a terminal.
        lines = "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)
        await anyio.to_thread.run_sync(append, self._path, lines.encode(), abandon_on_cancel=True)

    def _records(self, result: Result, run: RunInfo, seconds: float) -> Iterator[dict[str, Any]]:
        common = {
            "version": FORMAT_VERSION,
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "run_id": uuid.uuid4().hex,
            "session_id": _scalar(run.session_id),
        }
        for finding in result.findings:
            yield {
                **common,
                "record": "finding",
                "plugin": finding.plugin,
                "action": finding.action,
                "reason": finding.reason,
                "type": finding.type,
                "attempt": finding.attempt,
                "enforced": finding.enforced,
                **_details(finding),
            }
        error = result.error
        yield {
            **common,
            "record": "run",
            "outcome": _outcome(result),
            "error": None if error is None else type(error).__name__,  # a message may quote text
            "provider": result.provider,
            "model": result.model,
            "finish_reason": result.finish_reason,
            "steps": run.step,
            "retries": result.retries,
            "findings": len(result.findings),
            "seconds": round(seconds, 3),
            "usage": asdict(result.usage),
            "metadata": {k: _scalar(run.metadata[k]) for k in self._metadata if k in run.metadata},
        }


def _details(finding: Finding) -> dict[str, Any]:
    """Only for a finding with a rule, a score or a tool. Other lines keep their first keys."""
    if finding.rule is None and finding.score is None and finding.tool is None:
        return {}
    return {name: getattr(finding, name) for name in ("rule", "span", "score", "step", "tool")}


def _outcome(result: Result) -> str:
    if result.blocked:
        return "blocked"
    return "done" if result.error is None else "failed"


def _scalar(value: object) -> object:
    return value if isinstance(value, str | int | None) else str(value)
