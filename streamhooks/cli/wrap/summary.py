"""Counts what fired, and says so at the end. It never holds what a user or a model wrote."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from streamhooks import Result, hookimpl
from streamhooks.cli.terminal import one_line

_MOST_WARNINGS = 10


class Summary:
    """A plugin that only watches."""

    name = "wrap-summary"

    def __init__(self) -> None:
        self._requests = self._blocked = self._failed = 0
        self._fired: Counter[tuple[str, str, str]] = Counter()

    @hookimpl
    def stream_end(self, result: Result) -> None:
        self._requests += 1
        self._blocked += result.blocked
        self._failed += result.error is not None and not result.blocked
        for finding in result.findings:
            rule = ": ".join(filter(None, (finding.plugin, finding.rule)))
            action = finding.action if finding.enforced else f"{finding.action} (shadow)"
            self._fired[one_line(rule), action, one_line(finding.tool or finding.type)] += 1

    def lines(self, program: str, warnings: Counter[str]) -> Iterator[str]:
        for message, count in warnings.most_common(_MOST_WARNINGS):
            times = f" ({count} times)" if count > 1 else ""
            yield f"streamhooks: warning: {one_line(message)}{times}"
        if len(warnings) > _MOST_WARNINGS:
            yield f"streamhooks: {len(warnings) - _MOST_WARNINGS} more warnings; --log keeps all"
        if not self._requests:
            yield "streamhooks: WARNING: NO REQUEST WAS CHECKED."
            yield (
                f"streamhooks: If {one_line(program)} called a model, it went round the proxy, "
                "and your policy was OFF."
            )
            return
        totals = [f"{self._requests} request{'s' * (self._requests != 1)} checked"]
        totals += [f"{self._blocked} blocked"] if self._blocked else []
        totals += [f"{self._failed} failed"] if self._failed else []
        totals += [] if self._fired else ["nothing fired"]
        yield f"streamhooks: {', '.join(totals)}"
        if self._fired:
            rows = [(*key, str(count)) for key, count in self._fired.most_common()]
            yield from _aligned([("rule", "action", "in", "count"), *rows])


def _aligned(rows: list[tuple[str, str, str, str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()
