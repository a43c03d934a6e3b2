"""What rules need to know of one tool call: its paths, and what it writes."""

from __future__ import annotations

from functools import cached_property

from streamhooks import Delta, Passage
from streamhooks.policy import CompactJson, JsonStrings, View
from streamhooks_rules.paths import CallPaths, Globs, names_a_path
from streamhooks_rules.rule import Rule
from streamhooks_rules.syntax_trees import Sources

# What an edit removes is not matched, or a rule against it could never be obeyed.
_REMOVED_TEXT = frozenset(["old_string", "oldString", "oldText", "old_text", "old_str"])


def _is_removed(place: tuple[str | int, ...]) -> bool:
    return not _REMOVED_TEXT.isdisjoint(place)


# Rules differ from `Guard` in these views. They skip what is removed, and see the whole call too.
# One that is not JSON cannot run, and its strings have been matched.
NEW_STRINGS = JsonStrings(skip=_is_removed)
_WHOLE_CALL = CompactJson(omit=_REMOVED_TEXT, only_valid=True)
_FILE_CONTENTS = JsonStrings(skip=lambda place: _is_removed(place) or names_a_path(place))


class PathFilter:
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

    def admits(self, rule: Rule) -> bool:
        """Whether the paths fit both the rule's scope and its `globs`."""
        in_scope = rule.scope.required_globs(self._tool)
        if in_scope is not None and not any(map(self._matches, in_scope)):
            return False
        return self._matches(rule.globs)

    def names_file_of(self, rule: Rule) -> bool:
        """Whether the paths fit a condition of the rule that is a glob."""
        return rule.files is not None and self._matches(rule.files) and self._matches(rule.globs)

    def _matches(self, globs: Globs | None) -> bool:
        if globs is None:
            return True
        tried, matched = self._tried.get(globs, (0, False))
        matched = matched or any(map(globs.match, self.paths[tried:]))
        self._tried[globs] = len(self.paths), matched
        return matched


class FinishedCall:
    """Each reading of a call is made only if a rule asks for it."""

    def __init__(self, passage: Passage) -> None:
        self._passage = passage

    @cached_property
    def compact_json(self) -> str:
        """Empty if the call is not JSON."""
        return "".join(self._read(_WHOLE_CALL))

    @cached_property
    def sources(self) -> Sources:
        return Sources(self._read(_FILE_CONTENTS) if self.compact_json else [])

    def _read(self, view: View) -> list[str]:
        reader = view.reader()
        return [piece.text for piece in (*reader.feed(self._passage.text), *reader.finish())]
