"""Makes one answer of several, for a plugin that is built from more than one policy."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from streamhooks.hooks.verdicts import Hold, Release


def merge_answers(answers: Iterable[Any]) -> Any:
    """Merge what several policies returned from one hook: verdicts, lists of them, or `None`.

    A plugin has only one hold, which is the last that it gave. So the earliest is kept, or one
    policy would release what another still holds. Ask every policy about every delta.
    """
    verdicts = []
    earliest: Hold | None = None
    for answer in answers:
        for verdict in answer if isinstance(answer, list | tuple) else (answer,):
            if isinstance(verdict, Hold):
                if earliest is None or verdict.start < earliest.start:
                    earliest = verdict
            elif verdict is not None:
                verdicts.append(verdict)
    if earliest is None:
        return verdicts
    if not verdicts:
        return earliest  # the usual case, which the gate handles fastest
    return [*(verdict for verdict in verdicts if not isinstance(verdict, Release)), earliest]
