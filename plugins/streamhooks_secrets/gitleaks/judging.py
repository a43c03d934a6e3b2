"""Picks the secret out of a rule's match, and applies its entropy and its allowlists."""

from __future__ import annotations

import math
from collections import Counter
from functools import lru_cache

import regex

from streamhooks_secrets.gitleaks.schema import Allowlist, Rule

# Go never backtracks, so a pattern that was written for it may take very long here.
_TIMEOUT_SECONDS = 2.0


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern)


def secret_in(match: str, rule: Rule) -> tuple[int, int]:
    """The span of the rule's `secretGroup`, or of its first group with any text, or of it all."""
    found = _compiled(rule.regex).fullmatch(match, timeout=_TIMEOUT_SECONDS)
    if found:
        for group in [rule.secretgroup] if rule.secretgroup else range(1, len(found.groups()) + 1):
            if found[group]:
                return found.span(group)
    return len(match) - len(match.lstrip("\n")), len(match.rstrip("\n"))


def is_random_enough(secret: str, rule: Rule) -> bool:
    shares = (count / len(secret) for count in Counter(secret).values())
    return not rule.entropy or -sum(share * math.log2(share) for share in shares) > rule.entropy


def is_allowed(allowlist: Allowlist, *, secret: str, match: str, line: str) -> bool:
    target = {"match": match.strip("\n"), "line": line}.get(allowlist.regextarget, secret)
    checks = []
    if allowlist.paths or allowlist.commits:
        checks.append(False)
    if allowlist.regexes:
        patterns = map(_compiled, allowlist.regexes)
        checks.append(any(each.search(target, timeout=_TIMEOUT_SECONDS) for each in patterns))
    if allowlist.stopwords:
        lowered = secret.lower()
        checks.append(any(word in lowered for word in allowlist.stopwords))
    return bool(checks) and (all(checks) if allowlist.needs_all else any(checks))
