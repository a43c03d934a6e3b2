"""The secrets plugin."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from streamhooks import ConfigError, Delta, Detector, Guard, Passage, hookimpl
from streamhooks.matching import Match
from streamhooks.policy import Place, Policy, merge_answers, sliceable
from streamhooks_pii.spans import Span, Work, in_order, scanned
from streamhooks_secrets.detectors import DETECTORS
from streamhooks_secrets.gitleaks.config import Config
from streamhooks_secrets.gitleaks.scanner import GitleaksScanner
from streamhooks_secrets.masking import Masking
from streamhooks_secrets.placeholders import is_placeholder

logger = logging.getLogger("streamhooks")

_SHORTEST_VALUE = 8
LONGEST_VALUE = 65_536


class Secrets(Guard):
    """Redacts secrets in text and reasoning, and retries a tool call that holds one.

    `env` names variables whose values are secret, `allow` has exact values that are not, and
    `skip` has kinds to leave alone. `gitleaks` is a gitleaks.toml with more rules.

    With `mask`, the model gets placeholders for the secrets in a request. They turn back into the
    secrets in file edits, and in calls of the tools in `restore_into`.
    """

    def __init__(
        self,
        *,
        env: str | Sequence[str] = (),
        allow: str | Sequence[str] = (),
        skip: str | Sequence[str] = (),
        gitleaks: Path | str | None = None,
        mask: bool = False,
        restore_into: str | Sequence[str] = (),
        on: Place | Sequence[Place] = ("text", "reasoning", "tool_input"),
        action: Literal["redact", "retry", "stop", "warn"] = "redact",
        replacement: str = "[redacted]",
        correction: str = "Leave out keys and passwords. Refer to an environment variable instead.",
    ) -> None:
        env, allowed, skipped, trusted_tools = (
            [value] if isinstance(value, str) else list(value)
            for value in (env, allow, skip, restore_into)
        )

        def is_secret(text: str) -> bool:
            return text not in allowed and not (mask and is_placeholder(text))

        kinds = [detector.name for detector in DETECTORS]
        for kind in skipped:
            if kind not in kinds:
                raise ConfigError(f"skip: unknown kind {kind!r}; there are: {', '.join(kinds)}")
        values = {f"${name}": _from_environment(name) for name in env}
        detectors = [Detector(name, re.escape(value)) for name, value in values.items()]
        detectors += [detector for detector in DETECTORS if detector.name not in skipped]
        self._kinds = [detector.name for detector in detectors]
        super().__init__(
            detectors,
            on=on,
            action=action,
            replacement=replacement,
            correction=correction,
            validate=is_secret if allowed or mask else None,
            avoid_match=False,  # a key with one letter changed is a leak too
        )
        self.cache_screening = type(self) is Secrets
        self._files: list[Path] = []
        self._gitleaks: GitleaksScanner | None = None
        self._gitleaks_policy: Policy | None = None
        if gitleaks is not None:
            config = _read_gitleaks(gitleaks)
            self._files = config.files
            self._kinds += [rule.id for rule in config.rules]
            if config.rules:
                self._gitleaks = GitleaksScanner(config, is_secret)
                self._gitleaks_policy = Policy(
                    self._gitleaks,
                    on=on,
                    action=action,
                    replacement=replacement,
                    correction=correction,
                )
        self._numbers = {kind: number for number, kind in enumerate(self._kinds)}
        if mask:
            # Only then are these hooks there, since a `tool_call` hook makes a relay stricter.
            known = {name: value for name, value in values.items() if value not in allowed}
            masking = Masking(self._spans, known, trusted_tools)
            self.stream_request = masking.stream_request
            self.tool_call = masking.tool_call

    @hookimpl
    @sliceable
    def stream_delta(self, delta: Delta, state: dict[str, Any]) -> Any:
        answer = super().stream_delta(delta, state)
        if self._gitleaks_policy is None:
            return answer
        return merge_answers([answer, self._gitleaks_policy.stream_delta(delta, state)])

    @hookimpl
    def stream_passage_end(self, passage: Passage, state: dict[str, Any]) -> Any:
        answer = super().stream_passage_end(passage, state)
        if self._gitleaks_policy is None:
            return answer
        return merge_answers([answer, self._gitleaks_policy.stream_passage_end(passage, state)])

    @hookimpl
    def watched_files(self) -> list[Path]:
        return self._files

    def find(self, text: str) -> list[Match]:
        """What this plugin would act on in a finished text, in order. Matches may overlap."""
        found = super().find(text)
        if self._gitleaks is not None:
            found += [
                Match(self._numbers[hit.label], hit.start, hit.end, text[hit.start : hit.end])
                for hit in self._gitleaks.find(text)
            ]
        return sorted(found, key=lambda match: (match.start, -match.end))

    def _spans(self, text: str) -> Work[list[Span]]:
        spans = yield from scanned(self.scan(), text, lambda match: self._kinds[match.pattern])
        if self._gitleaks is not None:
            spans += yield from scanned(self._gitleaks.scan(), text, lambda hit: hit.label)
        return in_order(spans)


def _read_gitleaks(path: Path | str) -> Config:
    config = Config(path)
    for shortfall in config.shortfalls:
        if shortfall.finds_less:
            logger.warning("%s: %s", shortfall.file, shortfall.message)
    return config


def _from_environment(name: str) -> str:
    if not re.fullmatch(r"[^\W\d]\w{0,63}", name):
        # Not quoted: it may be the value itself, put there by mistake.
        raise ConfigError("env takes the names of environment variables, without $")
    value = os.environ.get(name, "").strip()
    if not value:
        raise ConfigError(f"env: {name} is not set, so its value cannot be guarded")
    if not _SHORTEST_VALUE <= len(value) <= LONGEST_VALUE:
        raise ConfigError(
            f"env: the value of {name} must have {_SHORTEST_VALUE} to {LONGEST_VALUE:,} characters"
        )
    return value
