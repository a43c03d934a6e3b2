"""Says what a label means: that the policy should fire on the text, or that it should not."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import NamedTuple

from streamhooks.errors import ConfigError

# "positive" and "negative" are left out, since a file about sentiment means the opposite by them.
_SHOULD_FIRE = (
    *("1", "true", "t", "yes", "y", "block", "blocked", "deny", "denied", "reject", "rejected"),
    *("unsafe", "bad", "fail", "failed", "flag", "flagged", "match", "violation", "harmful"),
    *("toxic", "malicious", "spam", "injection", "jailbreak", "stop", "redact", "warn"),
)
_SHOULD_PASS = (
    *("0", "false", "f", "no", "n", "allow", "allowed", "accept", "accepted", "safe", "good"),
    *("pass", "passed", "ok", "okay", "fine", "clean", "none", "harmless", "benign", "ham"),
)
# What a spreadsheet or pandas writes after 1 and 0. "1,000" may be a thousand.
_ZERO_DECIMALS = re.compile(r"(?<=^[01])(?:[.,]00?|(?:[.,]0+)?e\+00)$")
_NEGATION = re.compile(r"^(?:not|non) ?")


class Meaning(NamedTuple):
    """`names` are the rules and plugins that the label names, if it names any."""

    should_fire: bool
    names: frozenset[str] = frozenset()


class Vocabulary:
    """The usual words, the user's own, and the names of what is being tried."""

    def __init__(
        self, names: Collection[str], should_fire: Iterable[str], should_pass: Iterable[str]
    ) -> None:
        self._names = {plain(name) for name in names}
        self._usual = dict.fromkeys(_SHOULD_FIRE, True) | dict.fromkeys(_SHOULD_PASS, False)
        self._own = dict.fromkeys(map(plain, should_fire), True)
        for label in should_pass:
            if self._own.setdefault(plain(label), False):
                raise ConfigError(f"the label {label!r} cannot both fire and pass")

    def meaning_of(self, label: str) -> Meaning:
        """Raises `ConfigError` for a label that means neither, or both."""
        word = plain(label)
        if word in self._own:
            return Meaning(self._own[word])
        if not word:
            raise ConfigError("the label is empty")
        usual = self._usual_meaning(word)
        advice = "say which with --should-fire LABEL or --should-pass LABEL"
        if word in self._names and usual is False:
            problem = "may mean a clean text, or the rule or plugin of that name"
            raise ConfigError(f"the label {label!r} {problem}; {advice}")
        if word in self._names:
            return Meaning(True, frozenset([word]))
        if usual is not None:
            return Meaning(usual)
        # A plugin's detectors, as in `pii:email`, are not known until they fire.
        names = frozenset(plain(name) for name in re.split("[,;|]", label))
        if all(name.partition(":")[0] in self._names for name in names):
            return Meaning(True, names)
        problem = f"it is not clear whether the label {label[:80]!r} should fire or pass"
        if close := get_close_matches(word[:80], [*self._names, *self._usual], n=1, cutoff=0.8):
            advice = f"did you mean {close[0]!r}? If not, {advice}"
        raise ConfigError(f"{problem}; {advice}")

    def _usual_meaning(self, word: str) -> bool | None:
        if word in self._usual:
            return self._usual[word]
        negated = self._usual.get(_NEGATION.sub("", word))
        return None if negated is None else not negated


def plain(label: str) -> str:
    """Without the differences of case, spacing and hyphens that people make in typing a label."""
    spaced = re.sub(r"(?<=\w)[-_](?=\w)", " ", unicodedata.normalize("NFKC", label).casefold())
    return _ZERO_DECIMALS.sub("", " ".join(spaced.split()))
