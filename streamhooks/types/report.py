"""What a provider says about a response, apart from its content."""

from __future__ import annotations

from dataclasses import dataclass, fields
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
        facts: dict[str, Any] = {}
        for name in _FACTS:
            value = getattr(news, name, None)
            is_known = value and isinstance(value, (str, Usage))
            facts[name] = value if is_known else getattr(self, name)
        return Report(**facts)


# Gemini reports its usage with every delta, and `fields` is slow.
_FACTS = [field.name for field in fields(Report)]
