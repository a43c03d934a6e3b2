"""The links plugin."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal

from streamhooks import ConfigError
from streamhooks.policy import Place, Policy

_NEEDS_EXTRA = "it needs the 'links' extra: in a clone of streamhooks, run pip install '.[links]'"

# Text that cannot join its neighbours into a link. An empty replacement could: it would turn
# `![](https://a.test \\b.test)` into an image from the second host.
_WORDS = r"(?=.*\S)[^][()<>/\\:@&=.'\"`\x00-\x1f]+"
_INERT = re.compile(rf"{_WORDS}|\[{_WORDS}\]|\({_WORDS}\)")


class Links(Policy):
    """Redacts each link or image that leads to a host outside `allow`, and retries such a call.

        Links(allow=["example.com", "*.example.com"])

    `example.com` is that host alone, and `*.example.com` is its subdomains. Relative links pass.
    `schemes` names those, such as "tel", whose URLs pass whatever follows. The other arguments
    are those of `Policy`.
    """

    def __init__(
        self,
        *,
        allow: str | Sequence[str] = (),
        schemes: str | Sequence[str] = (),
        on: Place | Sequence[Place] = ("text", "reasoning", "tool_input"),
        action: Literal["redact", "retry", "stop", "warn"] = "redact",
        correction: str | None = None,
        replacement: str = "[link removed]",
    ) -> None:
        try:
            from streamhooks_links.allow_list import AllowList
            from streamhooks_links.scanner import LinkScanner
        except ModuleNotFoundError:
            raise ConfigError(_NEEDS_EXTRA) from None
        allowed = AllowList(_listed("allow", allow), _listed("schemes", schemes))
        super().__init__(
            LinkScanner(allowed),
            on=on,
            action=action,
            correction=correction or _correction(allowed.names),
            replacement=replacement,
        )
        self.cache_screening = type(self) is Links
        if action == "redact" and not _INERT.fullmatch(replacement):
            raise ConfigError(
                f"the replacement {replacement!r} could form a new link with the text around it; "
                "use plain words, which may stand in brackets, such as '[link removed]'"
            )


def _listed(setting: str, value: str | Sequence[str]) -> list[str]:
    entries = [value] if isinstance(value, str) else list(value)
    if not all(isinstance(entry, str) for entry in entries):
        raise ConfigError(f"{setting} takes a string or a list of strings")
    return [entry.strip() for entry in entries if entry.strip()]


def _correction(hosts: Sequence[str]) -> str:
    if not hosts:
        return "Write no URLs, links or images."
    if len(hosts) > 20:
        return "Leave out URLs, links and images that lead to other people's sites."
    return f"Use URLs, links and images only for these hosts: {', '.join(hosts)}."
