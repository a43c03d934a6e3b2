"""Checks one JSON document against a schema while it arrives."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from referencing.exceptions import Unresolvable

from streamhooks_schema.gemini import as_json_schema
from streamhooks_schema.goals import Fault, Goals, Misfit
from streamhooks_schema.keywords import Outcomes, outcomes
from streamhooks_schema.nodes import Graph
from streamhooks_schema.parser import Parser
from streamhooks_schema.problems import Problem, UnusableSchema, shortened

_SCHEMA_CHARACTERS = 2**18
_KEPT_SCHEMAS = 256
_MOST_MESSAGES = 8


class Document:
    """`feed` and `finish` raise `Problem` as soon as the document cannot be valid."""

    def __init__(self, graph: Graph) -> None:
        self._parser = Parser(Goals(graph.root))
        self._outcomes: Outcomes = {}

    @property
    def has_begun(self) -> bool:
        """Whether there has been anything but white space."""
        return self._parser.has_begun

    def feed(self, text: str) -> None:
        self._run(self._parser.feed, text)

    def finish(self) -> None:
        self._run(self._parser.finish)

    def _run(self, step: Callable[..., None], *arguments: str) -> None:
        token = outcomes.set(self._outcomes)
        try:
            step(*arguments)
        except Misfit as misfit:
            raise _problem_of(misfit.faults) from None
        except RecursionError:
            raise Problem("limit", "is nested too deeply for its schema") from None
        except Unresolvable:
            raise UnusableSchema("a reference is not in the schema, and is never fetched") from None
        finally:
            outcomes.reset(token)


def graph_of(schema: Any, *, is_from_request: bool = False) -> Graph:
    """Raises `UnusableSchema`. Requests repeat their schemas, so the latest are kept ready."""
    try:
        text = json.dumps(schema, allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise UnusableSchema(f"it is not JSON data: {error}") from None
    if len(text) > _SCHEMA_CHARACTERS:
        raise UnusableSchema(f"it is longer than {_SCHEMA_CHARACTERS:,} characters")
    try:
        return _graph_of_text(text, is_from_request)
    except RecursionError:
        raise UnusableSchema("it is nested too deeply") from None


@lru_cache(maxsize=_KEPT_SCHEMAS)
def _graph_of_text(text: str, is_from_request: bool) -> Graph:
    schema = json.loads(text)
    return Graph(as_json_schema(schema) if is_from_request else schema)


def _problem_of(faults: list[Fault]) -> Problem:
    keyword = faults[0].error.validator
    rule = keyword if isinstance(keyword, str) else "false"
    messages = dict.fromkeys(message for fault in faults for message in _messages(fault))
    detail = "\nOr: ".join(list(messages)[:_MOST_MESSAGES])
    return Problem(rule, f"does not fit its JSON Schema ({rule})", detail)


def _messages(fault: Fault) -> Iterator[str]:
    """One message, or one for each alternative of an `anyOf`, whose own says too little."""
    path = (*fault.path, *fault.error.relative_path)
    for error in fault.error.context[:_MOST_MESSAGES] or [fault.error]:
        steps = path if error is fault.error else (*path, *error.relative_path)
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
        yield f"At ${shortened(place)}: {shortened(error.message)}"
