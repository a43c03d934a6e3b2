"""The streaming check of one document, against the validator on the whole of it."""

import json
import os
import random

import jsonschema
import pytest

from streamhooks_schema.document import Document, graph_of
from streamhooks_schema.problems import Problem, UnusableSchema
from tests.support.runs import cut_at, every_cut

SCHEMAS_FOR_EACH_DRAFT = int(os.environ.get("SCHEMA_ROUNDS", "50"))
DRAFTS = {
    4: jsonschema.Draft4Validator,
    6: jsonschema.Draft6Validator,
    7: jsonschema.Draft7Validator,
    2019: jsonschema.Draft201909Validator,
    2020: jsonschema.Draft202012Validator,
}
KEYS = ["a", "b", "ab", "é"]
SCALARS = [None, True, False, 0, 1, 1.0, 12, 120, -1.5, 1e21, "", "a", "ab", 'q"\\\n😀']
TYPES = ["object", "array", "string", "integer", "number", "boolean", "null"]


def problem_in(schema, pieces):
    """The problem, and the text that had been fed when it was found."""
    document, fed = Document(graph_of(schema)), ""
    try:
        for piece in pieces:
            fed += piece
            document.feed(piece)
        fed += "<end>"
        document.finish()
    except Problem as problem:
        return problem, fed
    return None, fed


def any_value(chance, depth=3):
    kind = chance.random() + (0.3 if depth == 3 else 0)
    if depth == 0 or kind < 0.5:
        return chance.choice(SCALARS)
    size = chance.randrange(4)
    if kind < 0.8:
        return [any_value(chance, depth - 1) for _ in range(size)]
    return {key: any_value(chance, depth - 1) for key in chance.sample(KEYS, size)}


def any_schema(chance, draft, depth, refs):
    def sub():
        if draft > 4 and chance.random() < 0.15:
            return chance.random() < 0.6
        return any_schema(chance, draft, depth - 1, refs)

    def member():
        return {"$ref": "#"} if chance.random() < 0.15 else sub()

    def rest():
        return chance.choice([member, lambda: False])()

    def several(make):
        return lambda: [make() for _ in range(chance.randint(1, 3))]

    def by_name(names, make):
        return lambda: {name: make() for name in chance.sample(names, chance.randint(1, 2))}

    makers = {
        "type": lambda: chance.sample(TYPES, chance.randint(1, 5)),
        "enum": lambda: [any_value(chance, 1)],
        "const": lambda: chance.choice(SCALARS),
        "required": lambda: chance.sample(KEYS, 1),
        "pattern": lambda: "^a",
        "multipleOf": lambda: chance.choice([2, 0.5]),
        "uniqueItems": lambda: True,
        **dict.fromkeys(["minimum", "maximum"], lambda: chance.choice([1, 12, 100])),
        **dict.fromkeys(
            ["minItems", "maxItems", "maxProperties", "maxLength"], lambda: chance.randint(1, 2)
        ),
    }
    if refs:
        makers["$ref"] = lambda: chance.choice(refs)
    names = chance.sample(list(makers), chance.randint(0, 1) if depth else 1)
    if depth:
        nesting = {
            **dict.fromkeys(["allOf", "anyOf", "oneOf"], several(sub)),
            **dict.fromkeys(["not", "if", "propertyNames"], sub),
            **dict.fromkeys(["additionalProperties", "additionalItems"], rest),
            **dict.fromkeys(["unevaluatedProperties", "unevaluatedItems"], rest),
            **dict.fromkeys(["dependentSchemas", "dependencies"], by_name(KEYS, sub)),
            "properties": by_name(KEYS, member),
            "patternProperties": by_name(["^a", "b$"], member),
            "prefixItems": several(member),
            "contains": member,
            "items": several(member) if draft < 2020 and chance.random() < 0.5 else member,
        }
        if draft < 2020:  # the validator fails on `additionalItems` beside a boolean `items`
            items = nesting["items"]
            nesting["items"] = lambda: {} if isinstance(made := items(), bool) else made
        makers |= nesting
        names += chance.sample([*nesting, *["properties"] * 4], chance.randint(1, 3))
    schema = {name: makers[name]() for name in names}
    if "if" in schema:
        if chance.random() < 0.5:
            schema["if"] = {"properties": {chance.choice(KEYS): member()}}
        schema |= {name: sub() for name in ("then", "else") if chance.random() < 0.8}
    return schema


@pytest.mark.parametrize("draft", DRAFTS)
def test_it_refuses_exactly_what_the_validator_refuses(draft):
    chance, kind = random.Random(draft), DRAFTS[draft]
    counts = {"valid": 0, "early": 0, "late": 0}
    for _ in range(SCHEMAS_FOR_EACH_DRAFT):
        schema = any_schema(chance, draft, chance.randint(1, 3), ["#/definitions/d"])
        schema["definitions"] = {"d": any_schema(chance, draft, 1, [])}
        schema["$schema"] = kind.ID_OF(kind.META_SCHEMA)
        validator = kind(schema)
        for _ in range(12):
            value = any_value(chance)
            text = json.dumps(value, indent=chance.choice([None, 1]), ensure_ascii=draft < 7)
            pieces = cut_at(text, chance.sample(range(len(text)), len(text) // 2))
            problem, fed = problem_in(schema, pieces)
            assert (problem is None) == validator.is_valid(value), (schema, pieces)
            assert problem is None or problem.detail.startswith("At $")
            counts["valid" if problem is None else "early" if len(fed) < len(text) else "late"] += 1
    assert min(counts.values()) > SCHEMAS_FOR_EACH_DRAFT / 2, counts


def no_duplicates(pairs):
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key appears twice")
    return dict(pairs)


def test_it_parses_what_json_parses_but_for_duplicate_keys():
    chance = random.Random(1)
    outcomes = set()
    for _ in range(1500):
        text = json.dumps(any_value(chance))
        at = chance.randrange(len(text))
        mark = chance.choice([*'{}[]",:\\ \n0.e-tu', "", '"a": 1, ', '"\\u0061": 1, '])
        text = text[:at] + mark + text[at + chance.randrange(2) :]
        try:
            value = json.loads(text, object_pairs_hook=no_duplicates)
            json.dumps(value, allow_nan=False)
            schema, is_json = {"const": value}, True
        except ValueError:
            schema, is_json = {}, False
        problem, _ = problem_in(schema if chance.random() < 0.1 else {}, cut_at(text, [at, at + 2]))
        assert (problem is None) == is_json, text
        outcomes.add(problem and problem.rule)
    assert outcomes >= {None, "syntax", "incomplete", "duplicate-key"}


def closed(**properties):
    return {"properties": properties, "additionalProperties": False}


CAT, DOG = closed(kind={"const": "cat"}, lives={"maximum": 9}), closed(kind={"const": "dog"})
IS_CAT = {"properties": {"kind": {"const": "cat"}}, "required": ["kind"]}


@pytest.mark.parametrize(
    ("schema", "start", "message"),
    [
        (CAT, '{"colour"', "At $: Additional properties are not allowed ('colour' was unexpected)"),
        (CAT, '{"lives": 10,', "At $.lives: 10 is greater than the maximum of 9"),
        ({"type": "object"}, "[", "is not of type 'object'"),
        ({"items": {"required": ["a"]}}, "[{}", "At $[0]: 'a' is a required property"),
        ({"oneOf": [CAT, DOG]}, '{"kind": "dog", "lives"', "'lives' was unexpected"),
        ({"anyOf": [CAT, DOG]}, '{"kind": "eel"', "'cat' was expected\nOr: At $.kind: 'dog' was"),
        ({"allOf": [{"$ref": "#/$defs/c"}], "$defs": {"c": CAT}}, '{"kind": 1 ', "'cat' was"),
        ({"if": IS_CAT, "then": CAT}, '{"kind": "cat", "lives": 10 ', "maximum of 9"),
        ({"if": IS_CAT, "then": CAT}, '{"lives": 10, "kind": "cat"', "maximum of 9"),
        ({"if": IS_CAT, "else": DOG}, '{"x": 1, "kind": "dog"', "'x' was unexpected"),
        ({"not": IS_CAT}, '{"kind": "cat"', "should not be valid under"),
        ({"dependentSchemas": {"kind": CAT}}, '{"lives": 10, "kind"', "maximum of 9"),
        ({"patternProperties": {"^n": {"type": "null"}}}, '{"no": true ', "not of type 'null'"),
        ({"propertyNames": {"maxLength": 2}}, '{"abc"', "'abc' is too long"),
        ({"allOf": [IS_CAT], "unevaluatedProperties": False}, '{"kind": "cat", "x"', "'x' was"),
        ({"prefixItems": [{}], "unevaluatedItems": False}, "[1, 2,", "2 was unexpected"),
        ({"prefixItems": [{}, {"type": "null"}]}, '[1, "a"', "At $[1]"),
        ({"items": [{}], "additionalItems": False}, "[1, [", "does not allow"),
        ({"maxItems": 1}, "[1, 2,", "is too long"),
        ({"uniqueItems": True}, '[{"a": 1}, true, 1, {"a": 1.0}', "non-unique"),
        ({"items": {"anyOf": [{"type": "null"}, {"minimum": 2}]}}, "[1,", "Or: At $[0]: 1 is less"),
        ({}, '{"a": 1, "\\u0061"', "only once"),
        ({}, "`", "no code fence"),
        ({}, "th", "true, false or null"),
        ({}, "{} x", "Nothing may follow"),
    ],
)
def test_it_stops_at_the_first_character_that_settles_it(schema, start, message):
    problem, fed = problem_in(schema, start + " " * 9)
    assert fed == start
    assert message in problem.detail


@pytest.mark.parametrize(
    ("schema", "text"),
    [
        ({"minimum": 100}, "120"),
        ({"items": {"maximum": 2, "type": "integer"}}, "[1000e-3, -0, 2.0]"),
        ({"items": {"multipleOf": 0.01}}, f"[19.99, 0.07, {10**400}]"),
        ({"maxLength": 2, "pattern": r"^\p{L}"}, '"\\u00e9\\ud83d\\ude00"'),
        ({"maxLength": 1}, '"\\ud83d"'),
        ({"format": "email"}, '"formats are not checked"'),
        ({"maximum": 2, "exclusiveMaximum": True}, "1"),
        ({"$ref": "http://json-schema.org/draft-07/schema#"}, '{"type": "string"}'),
    ],
)
def test_valid_at_every_cut(schema, text):
    for pieces in every_cut(text)[-40:]:
        assert problem_in(schema, pieces)[0] is None


def test_references_by_id_and_dynamic_ones():
    item = {"$id": "urn:item", "$defs": {"n": {"type": "null"}}, "items": {"$ref": "#/$defs/n"}}
    by_id = {"$defs": {"n": {"type": "string"}}, "items": item}
    tree = {"$id": "urn:tree", "$dynamicAnchor": "t", "items": {"$dynamicRef": "#t"}}
    short = {"$id": "urn:s", "$dynamicAnchor": "t", "$ref": "urn:tree", "maxItems": 1}
    for schema in (by_id, short | {"$defs": {"tree": tree}}):
        assert problem_in(schema, "[[null]]")[0] is None
        assert problem_in(schema, '[["a", "b"]]')[0] is not None


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"$ref": "#"}, "leads back to itself"),
        ({"items": {"$ref": "#/$defs/none"}}, "not in the schema"),
        ({"items": {"$ref": "#/x"}, "x": {"properties": 3}}, "no valid schema"),
        ({"type": "text"}, r"at \$.type"),
        ({"pattern": "("}, "pattern cannot be read"),
        ({"$schema": "http://json-schema.org/draft-03/schema#"}, "draft 3"),
        ({"description": "x" * 2**18}, "longer than"),
        ([], "not of type"),
    ],
)
def test_unusable_schemas(schema, message):
    with pytest.raises(UnusableSchema, match=message):
        graph_of(schema)


@pytest.mark.parametrize("text", ["[" * 129, "1e999 ", "1" * 5000])
def test_documents_past_a_limit(text):
    assert problem_in({}, [text])[0].rule == "limit"


@pytest.mark.parametrize(
    ("keyword", "few", "many"),
    [
        ("unevaluatedItems", "[1, 2]", "[1, 2, 3]"),
        ("unevaluatedProperties", '{"a": 1}', '{"a": 1, "b": 2, "c": 3}'),
    ],
)
def test_the_members_under_a_quadratic_keyword_are_limited(monkeypatch, keyword, few, many):
    monkeypatch.setattr("streamhooks_schema.keywords._UNEVALUATED_MEMBERS", 2)
    assert problem_in({keyword: {}}, [few])[0] is None
    assert problem_in({keyword: {}}, [many])[0].rule == "limit"


def test_a_pattern_that_backtracks_without_end(monkeypatch):
    monkeypatch.setattr("streamhooks_schema.keywords._PATTERN_SECONDS", 0.01)
    assert problem_in({"pattern": "^(a|aa)+$"}, [f'"{"a" * 80}!"'])[0].rule == "limit"


def test_the_work_for_a_recursive_union_grows_with_the_depth_and_no_faster(monkeypatch):
    sums = [closed(of={"$ref": "#"}, op={"const": op}) | {"type": "object"} for op in "+-*"]
    schema = {"anyOf": [*sums, {"type": "number"}]}
    kind, calls = type(graph_of(schema).validator), []
    descend = kind.descend
    monkeypatch.setattr(kind, "descend", lambda *a, **k: calls.append(1) or descend(*a, **k))
    counts = []
    for depth in (64, 128):
        calls.clear()
        assert problem_in(schema, ['{"of": ' * depth + "1" + ', "op": "*"}' * depth])[0] is None
        counts.append(len(calls))
    assert counts[1] < 2.1 * counts[0]
