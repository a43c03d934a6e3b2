"""Checks a schema, and lays it out as a graph that says which subschema applies where."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

import jsonschema
import regex
from jsonschema import ValidationError
from jsonschema_specifications import REGISTRY  # type: ignore[import-untyped]
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from streamhooks_schema.keywords import tuned
from streamhooks_schema.problems import UnusableSchema, shortened

# A schema that names no draft gets the first of these that it is valid in.
_USUAL_DRAFTS = (
    jsonschema.Draft202012Validator,
    jsonschema.Draft7Validator,
    jsonschema.Draft4Validator,
)
_REF_STANDS_ALONE = (
    jsonschema.Draft4Validator,
    jsonschema.Draft6Validator,
    jsonschema.Draft7Validator,
)
_DYNAMIC = {"$dynamicRef", "$recursiveRef"}

# The keywords that hold subschemas: one or a list of them, or an object of them.
IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
FOR_MEMBERS = (
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
)
BY_PRESENT_KEY = ("dependentSchemas", "dependencies")
BY_NAME = ("properties", "patternProperties", *BY_PRESENT_KEY)


class Node:
    """One subschema. `keywords` are those that its draft applies, and the rest is read from them.

    A node `is_opaque` if only the validator can tell what it means. It has no keywords then.
    """

    def __init__(self, schema: Any, resolver: Any, graph: Graph) -> None:
        self.schema = schema
        self.resolver = resolver
        self.is_opaque = False
        self.keywords: dict[str, Any] = {}
        self.listed: dict[str, list[Node]] = {}  # also for `$ref`, and keywords with one subschema
        self.named: dict[str, dict[str, Node]] = {}
        self._graph = graph

    def error_in(self, value: Any, part: Any = None) -> ValidationError | None:
        """The validator's first error for a value, under this subschema or under `part` of it."""
        schema = self.schema if part is None else part
        return next(self._graph.validator.descend(value, schema, resolver=self.resolver), None)

    def in_place(self) -> Iterator[Node]:
        """The subschemas that are tried on the same value as this one."""
        for keyword in ("$ref", *IN_PLACE):
            yield from self.listed.get(keyword, ())
        for keyword in BY_PRESENT_KEY:
            yield from self.named.get(keyword, {}).values()

    def for_key(self, key: str) -> list[Node]:
        """The subschemas that the value of a property must fit."""
        patterns = self.named.get("patternProperties", {})
        nodes = [node for pattern, node in patterns.items() if re.search(pattern, key)]
        if key in self.named.get("properties", ()):
            nodes.append(self.named["properties"][key])
        return nodes or self.listed.get("additionalProperties", [])

    def for_index(self, index: int) -> list[Node]:
        """The subschemas that an item must fit."""
        first, rest = "prefixItems", "items"
        if isinstance(self.keywords.get("items"), list):  # as it was said before 2020
            first, rest = "items", "additionalItems"
        return self.listed.get(first, [])[index : index + 1] or self.listed.get(rest, [])

    def may_evaluate(self, member: str | int) -> bool:
        """Whether there is any way for a member to escape `unevaluatedProperties` or its twin."""
        for node in self._reached_in_place:
            if isinstance(member, str):
                nodes = [*node.for_key(member), *node.listed.get("unevaluatedProperties", ())]
            else:
                others = ("contains", "unevaluatedItems", "additionalItems")
                nodes = [each for keyword in others for each in node.listed.get(keyword, ())]
                nodes += node.for_index(member)
            if node.is_opaque or any(each.schema is not False for each in nodes):
                return True
        return False

    @cached_property
    def _reached_in_place(self) -> set[Node]:
        reached, unread = {self}, [self]
        while unread:
            new = set(unread.pop().in_place()) - reached
            reached |= new
            unread += new
        return reached

    @cached_property
    def deciding_keys(self) -> frozenset[str] | None:
        """The keys after which nothing more in an object can matter here, if there are such."""
        if self.is_opaque or not self.keywords.keys() <= {"type", "properties", "required"}:
            return None
        return frozenset([*self.keywords.get("properties", ()), *self.keywords.get("required", ())])


class Graph:
    """A schema that is ready for use. Raises `UnusableSchema`. It keeps `schema`, and changes it.

    References are looked up in the schema itself and in the drafts' own schemas, and never fetched.
    """

    def __init__(self, schema: Any) -> None:
        self._draft = _draft_of(schema)
        if isinstance(schema, dict):
            schema.pop("$schema", None)  # on meeting it, the validator goes back to its own class
        self._specification = specification_with(self._draft.ID_OF(self._draft.META_SCHEMA))
        resolver = REGISTRY.resolver_with_root(self._specification.create_resource(schema))
        self._nodes: dict[int, Node] = {}
        self._unread: list[Node] = []
        self.root = self._node(schema, resolver)
        while self._unread:
            self._read(self._unread.pop())
        self._refuse_circles()
        # What a dynamic reference means depends on the way to it, so no part can be judged alone.
        is_dynamic = any(_DYNAMIC & node.keywords.keys() for node in self._nodes.values())
        self.has_keywords = bool(self.root.keywords)
        if is_dynamic:
            self.root = Node(schema, resolver, self)
            self.root.is_opaque = True
        self.validator = tuned(self._draft, remembers=not is_dynamic)(schema, registry=REGISTRY)

    def _node(self, schema: Any, resolver: Any) -> Node:
        if id(schema) not in self._nodes:
            self._nodes[id(schema)] = Node(schema, resolver, self)
            self._unread.append(self._nodes[id(schema)])
        return self._nodes[id(schema)]

    def _read(self, node: Node) -> None:
        if isinstance(node.schema, bool):
            return
        if "$schema" in node.schema:  # an embedded schema, perhaps of another draft
            node.is_opaque = True
            return
        node.keywords = self._keywords_of(node.schema)
        _check_patterns(node.keywords)
        for keyword, value in node.keywords.items():
            if keyword == "$ref":
                node.listed[keyword] = [self._target(node, value)]
            elif keyword in IN_PLACE or keyword in FOR_MEMBERS:
                schemas = value if isinstance(value, list) else [value]
                node.listed[keyword] = [self._child(node, each) for each in schemas]
            elif keyword in BY_NAME:
                node.named[keyword] = {
                    name: self._child(node, each)
                    for name, each in value.items()
                    if not isinstance(each, list)  # `dependencies` may also list keys
                }

    def _keywords_of(self, schema: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in schema and self._draft in _REF_STANDS_ALONE:
            return {"$ref": schema["$ref"]}
        known = set(self._draft.VALIDATORS)
        if "if" in known and "if" in schema:
            known |= {"then", "else"}
        return {keyword: value for keyword, value in schema.items() if keyword in known}

    def _child(self, parent: Node, schema: Any) -> Node:
        if isinstance(schema, bool):
            return self._node(schema, parent.resolver)
        resource = self._specification.create_resource(schema)
        return self._node(schema, parent.resolver.in_subresource(resource))

    def _target(self, node: Node, ref: Any) -> Node:
        try:
            target = node.resolver.lookup(ref)
        except (Unresolvable, AttributeError, TypeError, ValueError):
            raise UnusableSchema(
                f"the $ref {ref!r} is not in the schema; files and URLs are never fetched"
            ) from None
        schema = target.contents
        # It may stand under a key that no draft knows, where nothing has checked it.
        is_known = id(schema) in self._nodes or (isinstance(schema, dict) and "$schema" in schema)
        if not is_known and (mistake := _mistake_in(schema, self._draft)):
            raise UnusableSchema(f"the $ref {ref!r} leads to no valid schema: {mistake}")
        return self._node(schema, target.resolver)

    def _refuse_circles(self) -> None:
        try:
            TopologicalSorter({node: node.in_place() for node in self._nodes.values()}).prepare()
        except CycleError:
            raise UnusableSchema("a $ref leads back to itself for the same value") from None


def _draft_of(schema: Any) -> Any:
    drafts: tuple[Any, ...] = _USUAL_DRAFTS
    if isinstance(schema, dict) and isinstance(schema.get("$schema"), str):
        unknown: Any = None
        if named := jsonschema.validators.validator_for(schema, default=unknown):
            drafts = (named,)
    if jsonschema.Draft3Validator in drafts:
        raise UnusableSchema("draft 3 is not supported; use draft 4 or later")
    for draft in drafts:
        if _mistake_in(schema, draft) is None:
            return draft
    raise UnusableSchema(_mistake_in(schema, drafts[0]))


def _mistake_in(schema: Any, draft: Any) -> str | None:
    try:
        draft.check_schema(schema, format_checker=None)
    except jsonschema.SchemaError as error:
        return f"at {error.json_path}, {shortened(error.message, 200)}"
    return None


def _check_patterns(keywords: dict[str, Any]) -> None:
    try:
        regex.compile(keywords.get("pattern", ""))
        re.compile("|".join(keywords.get("patternProperties", ())))  # as the validator does
    except (re.error, regex.error, OverflowError) as error:
        raise UnusableSchema(f"a pattern cannot be read: {error}") from None
