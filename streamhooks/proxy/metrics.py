"""What the proxy counts, for Prometheus."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable
from time import perf_counter
from types import CoroutineType
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, generate_latest, multiprocess

from streamhooks.hooks.plugin_set import Impl
from streamhooks.types.result import Finding, Result, ends_attempt

_MOST_RULES = 1000


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"streamhooks_{name}", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str, mode: Any) -> Gauge:
            return Gauge(f"streamhooks_{name}", meaning, registry=registry, multiprocess_mode=mode)

        self._requests = counter("requests", "Requests that have ended.", "route", "outcome")
        self._aborts = counter("aborts", "Aborts that were enforced.", "plugin")
        self._retries = counter("retries", "Attempts after the first.")
        self._findings = counter("findings", "Findings.", "plugin", "rule", "action", "enforced")
        self._hook_seconds = counter("hook_seconds", "Time spent in hooks.", "plugin", "hook")
        self._hook_calls = counter("hook_calls", "Calls of hooks.", "plugin", "hook")
        self.open_requests = gauge("open_requests", "Requests being answered.", "livesum")
        self.rules_stale = gauge("rules_stale", "1 if changed rules did not load.", "livemax")
        self._rule_names: set[str] = set()
        # Seconds and calls. A counter is too slow to touch on every delta.
        self._unreported: dict[tuple[str, str], list[float]] = {}

    def count(self, route: str, outcome: str, result: Result | None) -> None:
        self.open_requests.dec()
        self._requests.labels(route, outcome).inc()
        for labels, totals in self._unreported.items():
            self._hook_seconds.labels(*labels).inc(totals[0])
            self._hook_calls.labels(*labels).inc(totals[1])
            totals[:] = 0, 0
        self._retries.inc(result.retries if result else 0)
        for finding in result.findings if result else ():
            enforced = str(finding.enforced).lower()
            self._findings.labels(
                finding.plugin, self._rule(finding), finding.action, enforced
            ).inc()
            if ends_attempt(finding):
                self._aborts.labels(finding.plugin).inc()

    def _rule(self, finding: Finding) -> str:
        """A plugin may make up any number of names, and each would be a new time series."""
        name = finding.rule or ""
        if name not in self._rule_names and len(self._rule_names) >= _MOST_RULES:
            return ""
        self._rule_names.add(name)
        return name

    def text(self) -> bytes:
        registry = self._registry
        if os.environ.get("PROMETHEUS_MULTIPROC_DIR"):  # then the workers' counts are in files
            registry = CollectorRegistry()
            multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return generate_latest(registry)

    def timed(self, impl: Impl) -> Callable[..., Any]:
        """A hook's function, with a stopwatch on it."""
        totals = self._unreported.setdefault((impl.plugin, impl.hook), [0, 0])
        return _timed(impl.function, totals)


def _timed(function: Callable[..., Any], totals: list[float]) -> Callable[..., Any]:
    async def wait(pending: Awaitable[Any]) -> Any:
        began = perf_counter()
        try:
            answer = await pending
        finally:
            totals[0] += perf_counter() - began
        return wait(answer) if type(answer) is CoroutineType else answer  # from a paced hook

    def call(*arguments: Any) -> Any:
        began = perf_counter()
        answer = function(*arguments)
        totals[0] += perf_counter() - began
        totals[1] += 1
        return wait(answer) if type(answer) is CoroutineType else answer

    return call
