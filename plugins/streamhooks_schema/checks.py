"""Finds the schema of a reply or a call, and turns what is wrong with that into a verdict."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from streamhooks import ConfigError, Request, Tool, Verdict, read_text_file
from streamhooks.policy import Action
from streamhooks_schema.document import Document, graph_of
from streamhooks_schema.nodes import Graph
from streamhooks_schema.problems import Problem, UnusableSchema, shortened

_LONGEST_DETAIL = 2000


class Checks:
    """The schemas of the settings, which win over those of a request. Raises `ConfigError`."""

    def __init__(
        self,
        reply: Any,
        tools: Mapping[str, Any],
        *,
        from_request: bool,
        action: Literal["retry", "stop", "warn"],
    ) -> None:
        self._reply = None if reply is None else _load(reply, "reply")
        self._tools = {name.lower(): _load(each, f"tools.{name}") for name, each in tools.items()}
        self._from_request = from_request
        self._action = Action(action)

    def of_reply(self, request: Request, begun: str) -> Check | None:
        """`begun` is the text that the model carries on from."""
        schema: Any = self._reply
        if schema is None and self._from_request:
            schema = request.reply_schema
        return None if schema is None else Check(schema, self._action, begun=begun)

    def of_call(self, name: str, declared: Sequence[Tool]) -> Check | None:
        schema: Any = self._tools.get(name.lower())
        if schema is None and self._from_request:
            schema = next((tool.parameters for tool in declared if tool.name == name), None)
        return None if schema is None else CallCheck(schema, self._action, name)


class Check:
    """The check of one reply. It gives at most one verdict."""

    _channel = "text"
    _subject = "the reply"
    _addressed = "Your reply"

    def __init__(self, schema: Graph | dict[str, Any], action: Action, *, begun: str = "") -> None:
        self._schema = schema
        self._action = action
        self._unread = begun
        self._document: Document | None = None
        self._is_over = False

    @property
    def is_blank(self) -> bool:
        return not (self._unread or (self._document and self._document.has_begun))

    def feed(self, text: str) -> Verdict | None:
        return self._read(text, is_last=False)

    def finish(self) -> Verdict | None:
        return self._read("", is_last=True)

    def _read(self, text: str, *, is_last: bool) -> Verdict | None:
        if self._is_over:
            return None
        text, self._unread = self._unread + text, ""
        try:
            document = self._document or self._open()
            document.feed(text)
            if is_last:
                document.finish()
        except Problem as problem:
            self._is_over = True
            detail = shortened(problem.detail, _LONGEST_DETAIL)
            correction = f"{self._addressed} {problem.reason}. {detail}".rstrip()
            action = replace(self._action, correction=correction)
            reason = f"{self._subject} {problem.reason}"
            return action.verdict(reason, self._channel, rule=problem.rule)
        except UnusableSchema as error:
            self._is_over = True
            action = Action("stop") if self._action.holds else self._action  # no retry would help
            reason = f"the schema for {self._subject} cannot be used: {error}"
            return action.verdict(reason, self._channel, rule="unusable-schema")
        return None

    def _open(self) -> Document:
        schema = self._schema
        graph = schema if isinstance(schema, Graph) else graph_of(schema, is_from_request=True)
        self._document = Document(graph)
        return self._document


class CallCheck(Check):
    """The check of one call's arguments. No text, or `null`, stands for no arguments."""

    _channel = "tool_input"
    _subject = "the call"

    def __init__(self, schema: Graph | dict[str, Any], action: Action, name: str) -> None:
        super().__init__(schema, action)
        self._addressed = f"Your call of {name}"
        self._start: str | None = ""  # the text so far, while that may mean no arguments

    def feed(self, text: str) -> Verdict | None:
        if self._start is not None:
            text = (self._start + text).lstrip(" \t\r\n")
            if "null".startswith(text) or text.rstrip(" \t\r\n") == "null":
                self._start = text[: len("null ")]
                return None
            self._start = None
        return super().feed(text)

    def finish(self) -> Verdict | None:
        rest = self._start or ""
        if self._start is not None and rest.strip() in ("", "null"):
            rest = "{}"
        return self._read(rest, is_last=True)


def _load(source: Any, setting: str) -> Graph:
    schema, origin = source, setting
    if isinstance(source, str) and source.lstrip().startswith("{"):
        raise ConfigError(f"{setting} is a table or the path of a file, and not JSON in a string")
    if isinstance(source, str | Path):
        origin = str(source)
        try:
            schema = json.loads(read_text_file(source))
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"{origin} is not JSON: {error}") from None
    try:
        graph = graph_of(schema)
    except UnusableSchema as error:
        raise ConfigError(f"{origin} is no usable JSON Schema: {error}") from None
    # Such as an example document, or a vendor's wrapper around the schema.
    if isinstance(schema, dict) and schema and not graph.has_keywords:
        raise ConfigError(f"{origin} has no keyword of JSON Schema, so it would allow anything")
    return graph
