"""The schema plugin's reading of a document, against `json` and `jsonschema` on all of it."""

from __future__ import annotations

import json
from typing import Any

from jsonschema import Draft202012Validator

from fuzz.choices import Choices, cut
from streamhooks_schema.document import Document, graph_of
from streamhooks_schema.problems import Problem

_SCALARS = (
    "1",
    "1.0",
    "-0",
    "12",
    "2e1",
    "true",
    "null",
    '""',
    '"a"',
    '"\\u0061"',
    '"\\ud83d\\\\"',
)
_KEYS = ('"a"', '"b"', '"\\u0061"', '"ab"')
_NOISE = (*'{}[]",:\\ \n\f0.eE+-tu\u0661\u00a0\x00', "", "NaN", "-Infinity", "1e999", "\\u00")
_LEAVES: list[Any] = [
    *(True, False, {"const": 1}, {"enum": ["a", [], {"a": 1}]}, {"minimum": 2}, {"maxLength": 0}),
    *({"type": kind} for kind in ("object", "array", "integer", ["string", "null"])),
    *({"required": ["a"]}, {"maxItems": 1}, {"maxProperties": 1}, {"uniqueItems": True}),
]
_OF_ONE = (
    *("items", "contains", "not", "if", "then", "else", "propertyNames"),
    *("additionalProperties", "unevaluatedProperties", "unevaluatedItems"),
)
_OF_MANY = ("anyOf", "oneOf", "allOf", "prefixItems")
_BY_NAME = ("properties", "patternProperties", "dependentSchemas")


def _schema(choices: Choices, depth: int) -> Any:
    if not depth or not choices.below(4):
        return choices.one_of(_LEAVES)
    made: dict[str, Any] = {}
    for _ in range(1 + choices.below(3)):
        keyword = choices.one_of([*_OF_ONE, *_OF_MANY, *_BY_NAME])
        inner = _schema(choices, depth - 1)
        if keyword in ("items", "properties") and not choices.below(4):
            inner = {"$ref": "#"}
        if keyword in _OF_MANY:
            inner = [inner, _schema(choices, depth - 1)]
        made[keyword] = {choices.one_of("ab"): inner} if keyword in _BY_NAME else inner
    return made


def _document(choices: Choices, depth: int) -> str:
    kind = choices.below(3) if depth else 0
    if not kind:
        return choices.one_of(_SCALARS)
    members = [_document(choices, depth - 1) for _ in range(choices.below(3))]
    if kind == 1:
        return f"[{', '.join(members)}]"
    return "{" + ",".join(f"{choices.one_of(_KEYS)} :{member}" for member in members) + "}"


def _without_duplicates(members: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(members)) < len(members):
        raise ValueError("a key appears twice")
    return dict(members)


def _is_valid(wanted: Any, text: str) -> bool:
    try:
        value = json.loads(text, object_pairs_hook=_without_duplicates)
        json.dumps(value, allow_nan=False)
    except ValueError:
        return False
    return Draft202012Validator(wanted).is_valid(value)


def _passes(wanted: Any, pieces: list[str]) -> bool:
    document = Document(graph_of(wanted))
    try:
        for piece in pieces:
            document.feed(piece)
        document.finish()
    except Problem:
        return False
    return True


def schema(data: bytes) -> None:
    choices = Choices(data)
    text, wanted = _document(choices, 3), _schema(choices, 2)
    at = choices.below(len(text) + 1)
    damaged = text[:at] + choices.one_of(_NOISE) + text[at + choices.below(2) :]
    for one, its_schema in ((text, wanted), (damaged, True)):
        expected = _is_valid(its_schema, one)
        for pieces in ([one], cut(one, 1 + choices.below(4))):
            assert _passes(its_schema, pieces) == expected, (its_schema, pieces)
