"""Scores the outcomes against the labels, and puts that into words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from streamhooks.cli.labels.meanings import Meaning, plain
from streamhooks.cli.labels.rows import Row
from streamhooks.cli.labels.trial import Firing, Outcome
from streamhooks.cli.terminal import one_line, pluralize

_SHOWN_CHARACTERS = 200


class Case(NamedTuple):
    row: Row
    meaning: Meaning
    outcome: Outcome


class Report:
    """`rules` has the names of the rules of each plugin that is made of rules."""

    def __init__(
        self, cases: Sequence[Case], plugins: Sequence[str], rules: Mapping[str, Sequence[str]]
    ) -> None:
        self._plugins = plugins
        self._rules = rules
        self.failed = [case for case in cases if case.outcome.failure]
        self._scored = [case for case in cases if not case.outcome.failure]
        positives = [case for case in self._scored if case.meaning.should_fire]
        negatives = [case for case in self._scored if not case.meaning.should_fire]
        self.caught = [case for case in positives if case.outcome.firings]
        self.missed = [case for case in positives if not case.outcome.firings]
        self.false_alarms = [case for case in negatives if case.outcome.firings]
        self._idle = self._find_idle()

    @property
    def has_idle_policy(self) -> bool:
        """Whether some rule or plugin fired on no text that was scored."""
        return bool(self._scored and self._idle)

    def _find_idle(self) -> set[str]:
        firings = {firing for case in self._scored for firing in case.outcome.firings}
        rules = {name for names in self._rules.values() for name in names}
        plugins = set(self._plugins) - self._rules.keys() - {each.plugin for each in firings}
        return plugins | (rules - set(map(self._name, firings)))

    def lines(self) -> Iterator[str]:
        """The lists come first, so that the scores are still on the screen after a long one."""
        by_another = [case for case in self.caught if _fired_another(case)]
        yield from self._listing("Misses", self.missed)
        yield from self._listing("False alarms", self.false_alarms)
        yield from self._listing("Caught, but not by what the label names", by_another)
        yield from self._listing("Failed, and not counted", self.failed)
        yield from self._table()
        yield from self._scores()

    def _listing(self, title: str, cases: Sequence[Case]) -> Iterator[str]:
        if not cases:
            return
        yield f"{title}:"
        for row, meaning, outcome in cases:
            notes = [f"{self._name(each)} on {each.place}" for each in outcome.firings]
            if meaning.names:
                notes.insert(0, f"labelled {row.label}")
            note = outcome.failure or ", ".join(notes)
            where = f"row {row.number} ({note})" if note else f"row {row.number}"
            yield f"  {one_line(where)}: {_shortened(row.text)}"
        yield ""

    def _table(self) -> Iterator[str]:
        """It has a line for each rule and plugin, so that one that never fired is seen."""
        caught, false_alarms = self._count(self.caught), self._count(self.false_alarms)
        yield " caught  false alarms"
        for name in sorted({*caught, *false_alarms, *self._idle}):
            note = " (never fired)" if name in self._idle else ""
            yield f"{caught[name]:>7}  {false_alarms[name]:>12}  {one_line(name)}{note}"
        yield ""

    def _scores(self) -> Iterator[str]:
        caught = len(self.caught)
        counts = (
            f"{pluralize(len(self._scored), 'text')}: {caught} caught, {len(self.missed)} missed, "
            f"{pluralize(len(self.false_alarms), 'false alarm')}"
        )
        yield f"{counts}; {len(self.failed)} more failed" if self.failed else counts
        yield "precision " + _share(caught, caught + len(self.false_alarms), "nothing fired")
        yield "recall    " + _share(caught, caught + len(self.missed), "no text should fire")

    def _count(self, cases: Sequence[Case]) -> Counter[str]:
        return Counter(
            name for case in cases for name in set(map(self._name, case.outcome.firings))
        )

    def _name(self, firing: Firing) -> str:
        if firing.rule is None:
            return firing.plugin
        return firing.rule if firing.plugin in self._rules else f"{firing.plugin}:{firing.rule}"


def _fired_another(case: Case) -> bool:
    fired = set()
    for plugin, rule, _ in case.outcome.firings:
        fired |= {plugin, rule, f"{plugin}:{rule}"} if rule else {plugin}
    return not case.meaning.names.issubset(map(plain, fired))


def _share(part: int, whole: int, why_none: str) -> str:
    return f"{part / whole:.3f} ({part} of {whole})" if whole else f"undefined ({why_none})"


def _shortened(text: str) -> str:
    ellipsis = "..." if len(text) > _SHOWN_CHARACTERS else ""
    return one_line(text[:_SHOWN_CHARACTERS]) + ellipsis
