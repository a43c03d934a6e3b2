"""Keeps a self-hosted model from writing some strings, through its server's own fields."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from streamhooks import limits
from streamhooks.wires.codec import Json, Target
from streamhooks.wires.structure import asks_for_json


def with_bans(body: Json, strings: Sequence[str], target: Target) -> Json:
    latest = strings[-limits.BANNED_STRINGS :]
    banned = list(dict.fromkeys(string[: limits.BANNED_CHARACTERS] for string in latest))
    if "bans_by_grammar" in target.quirks and _may_have_grammar(body):
        return body | {"grammar": grammar_without(banned, after=_prefill_of(body))}
    words = [string for string in banned if string.strip()]
    if "bad_words" in target.quirks and words:
        return body | {"bad_words": [*(body.get("bad_words") or ()), *words]}
    return body


def _may_have_grammar(body: Json) -> bool:
    """A request has one grammar at most, and llama.cpp makes its own for tools and for JSON."""
    offers_tools = body.get("tools") and body.get("tool_choice") != "none"
    return not (offers_tools or asks_for_json(body))


def _prefill_of(body: Json) -> str:
    last = body["messages"][-1]
    is_prefill = last["role"] == "assistant" and isinstance(last.get("content"), str)
    return last["content"] if is_prefill else ""


def grammar_without(strings: Sequence[str], *, after: str = "") -> str:
    """Return GBNF for any text that completes none of `strings`, however it is cut into tokens.

    It has a rule for each start of a string, which stands for text that ends in that start.
    llama.cpp's `logit_bias` would not do: it bans each token of a string wherever it occurs.
    """
    next_characters: defaultdict[str, set[str]] = defaultdict(set)
    for string in strings:
        for size, character in enumerate(string):
            next_characters[string[:size]].add(character)
    names = {start: f"s{number}" for number, start in enumerate(next_characters)}
    begun = max(filter(after.endswith, names), key=len)
    rules = [f"root ::= {names[begun]}"]
    for start, name in names.items():
        ends = [start[cut:] for cut in range(len(start) + 1) if start[cut:] in names]
        special = sorted(set().union(*(next_characters[end] for end in ends)))
        choices = [f"[^{''.join(map(_escaped, special))}] {names['']}"]
        for character in special:
            longer = [end + character for end in ends]
            if not any(text in strings for text in longer):
                longest = next(text for text in longer if text in names)
                choices.append(f"[{_escaped(character)}] {names[longest]}")
        rules.append(f"{name} ::= ({' | '.join(choices)})?")
    return "\n".join(rules)


def _escaped(character: str) -> str:
    return f"\\U{ord(character):08X}"
