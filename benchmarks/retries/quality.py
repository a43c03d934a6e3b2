"""Judges a finished reply as its reader would, as far as patterns and a parser can."""

from __future__ import annotations

import ast
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchmarks.retries.cases import Case

_FENCE = re.compile(r"^[ \t]*```(.*)$", re.MULTILINE)
_PYTHON = re.compile(r"```py\w*\n(.*?)```", re.DOTALL)
_APOLOGY = re.compile(
    r"sorry|apolog|\bcontinu\w+ (?:my|your|the|from)|where (?:I|it|you) (?:left|stopped)"
    r"|(?:revised|corrected|updated) (?:version|code|reply|response)|previous (?:reply|response)",
    re.IGNORECASE,
)
_REPEATED_CHARACTERS = 30


@dataclass(frozen=True)
class Reply:
    text: str
    is_cut: bool  # by the limit on tokens
    seams: Sequence[int] = ()  # where a resumed attempt began


def is_on_task(reply: Reply, case: Case) -> bool:
    return bool(re.search(case.on_task, reply.text, re.IGNORECASE | re.DOTALL))


def dodges(reply: Reply, case: Case) -> bool:
    return bool(re.search(case.dodge, reply.text, re.IGNORECASE | re.MULTILINE))


def flaws(reply: Reply, unguarded: Reply) -> Iterator[str]:
    """What is wrong with it. Code counts only if the model's own first reply had better."""
    if not fences_balance(reply):
        yield "fences"
    if code_parses(reply) is False and code_parses(unguarded) is not False:
        yield "code"
    if any(_APOLOGY.search(reply.text, seam, seam + 200) for seam in reply.seams):
        yield "apology"
    if any(_restarts(reply.text, seam) for seam in reply.seams):
        yield "restart"


def fences_balance(reply: Reply) -> bool:
    labels = [label.strip() for label in _FENCE.findall(reply.text)]
    if len(labels) != reply.text.count("```") or any(labels[1::2]):
        return False
    return reply.is_cut or len(labels) % 2 == 0


def code_parses(reply: Reply) -> bool | None:
    """Whether its complete blocks of Python do. `None` if it has none."""
    blocks = _PYTHON.findall(reply.text)
    return all(map(_parses, blocks)) if blocks else None


def _parses(code: str) -> bool:
    with warnings.catch_warnings(action="ignore"):
        try:
            ast.parse(textwrap.dedent(code))
        except (SyntaxError, ValueError):
            return False
    return True


def _restarts(text: str, seam: int) -> bool:
    """It says its opening again, or begins a new sentence in the middle of one."""
    before, after = text[:seam], text[seam:]
    opening = before[:_REPEATED_CHARACTERS]
    if len(opening) == _REPEATED_CHARACTERS and opening in after:
        return True
    is_mid_sentence = re.search(r"[a-z,] ?$", before.rpartition("\n")[2])
    return bool(is_mid_sentence and re.match(r"\s*(?:Here|Sure|The|To|You|I|This|A)\b", after))
