"""The validator's classes, with other code for the keywords that are slow or inexact in it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sized
from contextvars import ContextVar
from fractions import Fraction
from functools import cache, partial
from typing import Any, TypeAlias

import regex
from jsonschema import ValidationError, validators

from streamhooks_schema.problems import Problem

Errors: TypeAlias = Iterator[ValidationError]
Keyword: TypeAlias = Callable[[Any, Any, Any, Any], Errors]
# By the ids of a subschema and a value: the value, which keeps its id taken, and its first error.
Outcomes: TypeAlias = dict[tuple[int, int], tuple[Any, ValidationError | None]]

#: What each `$ref` has made of the values of the document that is being checked.
outcomes: ContextVar[Outcomes] = ContextVar("outcomes")

_PATTERN_SECONDS = 0.5
_UNEVALUATED_MEMBERS = 5000


@cache
def tuned(draft: Any, *, remembers: bool) -> Any:
    """The validator class of a draft. If it `remembers`, it needs `outcomes` to be set."""
    ours: dict[str, Keyword] = {
        "multipleOf": _multiple_of,
        "pattern": _pattern,
        "uniqueItems": _unique_items,
    }
    for name, kind in (("unevaluatedItems", list), ("unevaluatedProperties", dict)):
        if name in draft.VALIDATORS:
            ours[name] = partial(_bounded, draft.VALIDATORS[name], kind)
    if remembers:
        ours["$ref"] = partial(_remembered, draft.VALIDATORS["$ref"])
    extend: Any = validators.extend
    return extend(draft, ours)


def _remembered(follow: Keyword, validator: Any, ref: str, value: Any, schema: Any) -> Errors:
    """Without this, a recursive `anyOf` takes time that is exponential in the document's depth."""
    known, key = outcomes.get(), (id(schema), id(value))
    if key not in known:
        known[key] = value, next(follow(validator, ref, value, schema), None)
    if (error := known[key][1]) is not None:
        yield ValidationError.create_from(error)  # whoever gets an error adds to its path


def _multiple_of(validator: Any, step: float, value: Any, schema: Any) -> Errors:
    """In decimals, since in binary 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Errors:
    r"""Unlike `re`, `regex` can time out, and knows JavaScript's `\p{L}` and `(?<name>)`."""
    if not isinstance(value, str):
        return
    try:
        found = regex.search(pattern, value, timeout=_PATTERN_SECONDS)
    except TimeoutError:
        raise Problem("limit", "has a string that takes too long to match its pattern") from None
    if not found:
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _unique_items(validator: Any, is_asked: bool, value: Any, schema: Any) -> Errors:
    """By hashing, where the validator compares each pair of objects."""
    if is_asked and isinstance(value, list) and len(set(map(hashable, value))) < len(value):
        yield ValidationError(f"{value!r} has non-unique elements")


def hashable(value: Any) -> Hashable:
    """Equal for the values that JSON Schema takes as equal: 1 and 1.0, but not 1 and true."""
    if isinstance(value, dict):
        return frozenset(zip(value, map(hashable, value.values()), strict=True))
    if isinstance(value, list):
        return tuple(map(hashable, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return repr(value)


def _bounded(
    keyword: Keyword, kind: type[Sized], validator: Any, rest: Any, value: Any, schema: Any
) -> Errors:
    """For the validator's `unevaluated` keywords, whose time is quadratic in the members."""
    if isinstance(value, kind) and len(value) > _UNEVALUATED_MEMBERS:
        raise Problem("limit", f"has more than {_UNEVALUATED_MEMBERS:,} members in one value")
    return keyword(validator, rest, value, schema)
