"""Gives a request for Gemini one spelling.

Google takes each field in camel case or in snake case, and one object in place of a list of them.
A field that we looked for under one name alone would go upstream unread under the other.
"""

from __future__ import annotations

from typing import Any

from streamhooks import limits
from streamhooks.relay.failures import malformed
from streamhooks.wires.codec import Json

# The fields whose own fields are the API's. Those of any other, such as `args`, may be the user's.
_OBJECTS = {
    *("generateContentRequest", "systemInstruction", "generationConfig", "toolConfig"),
    *("functionCallingConfig", "functionCall", "functionResponse", "inlineData", "fileData"),
}
_LISTS = {"contents", "parts", "tools", "functionDeclarations"}


def normalized(fields: Any, depth: int = 0) -> Json:
    """Return the same request in camel case, with its lists as lists and without null fields."""
    if not isinstance(fields, dict) or depth > limits.JSON_DEPTH:
        raise malformed("the request is not in this API's shape")
    result: Json = {}
    for name, value in fields.items():
        if value is None:
            continue
        if "_" in name:
            first, *others = name.split("_")
            name = first + "".join(word[:1].upper() + word[1:] for word in others)
        if name in result:
            raise malformed("the request has a field twice, in two spellings")
        if name in _OBJECTS:
            value = normalized(value, depth + 1)
        elif name in _LISTS:
            items = value if isinstance(value, list) else [value]
            value = [normalized(item, depth + 1) for item in items]
        result[name] = value
    return result
