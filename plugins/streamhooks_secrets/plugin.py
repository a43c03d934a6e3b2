"""The secrets plugin."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Literal

from streamhooks import Channel, ConfigError, Detector, Guard
from streamhooks_secrets.detectors import DETECTORS

_SHORTEST_VALUE = 8
LONGEST_VALUE = 65_536


class Secrets(Guard):
    """Redacts secrets in text and reasoning, and retries a tool call that holds one.

    `env` names variables whose values are secret, `allow` has exact values that are not, and
    `skip` has kinds to leave alone.
    """

    def __init__(
        self,
        *,
        env: str | Sequence[str] = (),
        allow: str | Sequence[str] = (),
        skip: str | Sequence[str] = (),
        on: Channel | Sequence[Channel] = ("text", "reasoning", "tool_input"),
        action: Literal["redact", "retry", "stop", "warn"] = "redact",
        replacement: str = "[redacted]",
        correction: str = "Leave out keys and passwords. Refer to an environment variable instead.",
    ) -> None:
        env, allowed, skipped = (
            [value] if isinstance(value, str) else list(value) for value in (env, allow, skip)
        )
        kinds = [detector.name for detector in DETECTORS]
        for kind in skipped:
            if kind not in kinds:
                raise ConfigError(f"skip: unknown kind {kind!r}; there are: {', '.join(kinds)}")
        super().__init__(
            [*map(_from_environment, env), *(d for d in DETECTORS if d.name not in skipped)],
            on=on,
            action=action,
            replacement=replacement,
            correction=correction,
            validate=(lambda text: text not in allowed) if allowed else None,
            avoid_match=False,  # a key with one letter changed is a leak too
        )


def _from_environment(name: str) -> Detector:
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
    return Detector(f"${name}", re.escape(value))
