"""Names placeholders by counting, as in `[EMAIL_1]`."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

from streamhooks import Request

PLACEHOLDER = re.compile(
    r"\[(?:EMAIL|PHONE|CARD|IBAN|SSN|IP|NATIONAL_ID|NAME|NAME_PART|ADDRESS)_[0-9]{1,9}\]"
)


class Numbering:
    """Values are numbered as they first appear, so a history that only grows keeps its numbers."""

    pattern = PLACEHOLDER

    def __init__(self, request: Request) -> None:
        self._counters: defaultdict[str, itertools.count[int]] = defaultdict(
            lambda: itertools.count(1)
        )
        # What only looks like a placeholder in the prompt must come back as it was typed.
        typed = [message.text for message in request.messages if message.role in ("user", "system")]
        self._reserved = set(PLACEHOLDER.findall("\n".join([request.system or "", *typed])))

    def candidates(self, kind: str, value: str) -> Iterator[str]:
        names = (f"[{kind.upper()}_{number}]" for number in self._counters[kind])
        return (name for name in names if name not in self._reserved)
