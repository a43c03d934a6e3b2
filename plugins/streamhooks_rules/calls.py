"""What rules need to know of one tool call: its paths, and what it writes."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from streamhooks import Delta, Passage
from streamhooks_rules.paths import CallPaths, Globs, names_a_path
from streamhooks_rules.rule import Rule
from streamhooks_rules.syntax_trees import Sources

# What an edit removes is not matched, or a rule against it could never be obeyed.
_REMOVED_TEXT = frozenset(["old_string", "oldString", "oldText", "old_text", "old_str"])


def is_removed(place: tuple[str | int, ...]) -> bool:
    return not _REMOVED_TEXT.isdisjoint(place)


class Gates:
    """Which rules the paths of a call have let in so far. A later path may let in more."""

    def __init__(self, tool: str) -> None:
        self._tool = tool.lower()
        self._paths = CallPaths()
        # By globs: how many paths they have been tried on, and whether one matched.
        self._tried: dict[Globs, tuple[int, bool]] = {}

    @property
    def paths(self) -> list[str]:
        return self._paths.all

    def feed(self, delta: Delta) -> bool:
        """Whether there is a new path."""
        if '"' not in delta.text and not self._paths.is_in_one:  # then nothing need be parsed
            return False
        return bool(self._paths.feed(delta.strings))

    def admit(self, rule: Rule) -> bool:
        in_scope = rule.scope.path_gate(self._tool)
        return (in_scope is None or any(map(self.matches, in_scope))) and self.matches(rule.globs)

    def matches(self, globs: Globs | None) -> bool:
        if globs is None:
            return True
        tried, matched = self._tried.get(globs, (0, False))
        matched = matched or any(map(globs.match, self.paths[tried:]))
        self._tried[globs] = len(self.paths), matched
        return matched


class FinishedCall:
    """A call that is not JSON has no content here: it cannot run, and its strings were matched."""

    def __init__(self, passage: Passage) -> None:
        self._passage = passage

    @cached_property
    def _arguments(self) -> Any:
        try:
            return json.loads(self._passage.text or "{}", object_hook=_without_removed_text)
        except ValueError:
            return ...

    @cached_property
    def compact_json(self) -> str:
        if self._arguments is ...:
            return ""
        return json.dumps(self._arguments, ensure_ascii=False, separators=(",", ":"))

    @cached_property
    def sources(self) -> Sources:
        return Sources(list(_written(self._arguments, ())))


def _without_removed_text(members: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in members.items() if key not in _REMOVED_TEXT}


def _written(value: Any, place: tuple[str | int, ...]) -> Iterator[str]:
    if isinstance(value, str) and not names_a_path(place):
        yield value
    elif isinstance(value, dict | list):
        members: Iterable[Any] = value.items() if isinstance(value, dict) else enumerate(value)
        for key, member in members:
            yield from _written(member, (*place, key))
