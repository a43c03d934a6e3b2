"""What a provider says about a response, apart from its content."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Any

from streamhooks.types.result import Usage

# Any other finish reason may mean a cut, and vendors keep adding words for one.
NATURAL_ENDS = ("stop", "tool_calls", "eos", None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    """Facts about a response, yielded as they become known. Each replaces an earlier one."""

    model: str | None = None
    response_id: str | None = None
    message_id: str | None = None
    finish_reason: str | None = None
    usage: Usage | None = None

    def updated(self, news: object) -> Report:
        """With the facts that `news` has. Servers send blanks for what they do not know."""
        facts = {f.name: getattr(news, f.name, None) for f in fields(self)}
        known: dict[str, Any] = {k: v for k, v in facts.items() if v and isinstance(v, str | Usage)}
        return replace(self, **known)
