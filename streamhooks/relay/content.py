"""Reads and writes the forms of content that several APIs share: arguments, results and text."""

from __future__ import annotations

import json
from typing import Any

from streamhooks.relay.request_json import may_be_deep, refuse_if_deep, too_deep
from streamhooks.relay.unread_blocks import text_in, with_text_in
from streamhooks.types.messages import ToolCall, compact_json
from streamhooks.wires.codec import Json


def arguments_of(text: object) -> Json | None:
    """Parse a call's arguments, or return `None` if they are not a JSON object."""
    if not text:
        return {}
    if not isinstance(text, str):
        return None
    try:
        arguments = json.loads(text)
    except ValueError:
        return None
    except RecursionError:
        raise too_deep() from None
    if not isinstance(arguments, dict):
        return None
    if may_be_deep(text):
        refuse_if_deep(arguments)
    return arguments


def call_from_text(call_id: str, name: str, text: object) -> tuple[ToolCall, bool]:
    """Read a call whose arguments are text, and say whether it is only a stand-in.

    Arguments that are no JSON object are shown whole as `input`, so that they are masked too.
    """
    arguments = arguments_of(text)
    if arguments is None:
        return ToolCall(id=call_id, name=name, arguments={"input": text}), True
    return ToolCall(id=call_id, name=name, arguments=arguments), False


def arguments_as_text(call: ToolCall, old_text: object) -> object:
    """The inverse of `call_from_text`."""
    if arguments_of(old_text) is None and call.arguments.keys() == {"input"}:
        return call.arguments["input"]
    return compact_json(call.arguments)


def text_of(content: Any) -> str:
    """Return the text of a tool's result, which is a string or a list of blocks."""
    if isinstance(content, dict):  # no vendor's API has this, but a lenient server may take it
        return compact_json(content)
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    if any(map(_is_file_of_text, content)):
        return text_in({"blocks": content})
    return "\n".join(block["text"] for block in content if "text" in block)


def is_plain_text(content: object) -> bool:
    """Whether content is a string, or a list of blocks that are nothing but text."""
    if not isinstance(content, list):
        return isinstance(content, str)
    for block in content:
        match block:
            case {"type": "text" | "input_text" | "output_text", "text": str()}:
                continue
        return False
    return True


def with_text(content: Any, text: str, kind: str) -> Any:
    """Replace the text of a tool's result, as the inverse of `text_of`.

    The first block of text takes it all, and other blocks stay. `kind` is the type of a new block.
    """
    if not isinstance(content, list):
        return text
    if any(map(_is_file_of_text, content)):
        if written := with_text_in({"blocks": content}, text):
            return written["blocks"]
        content = [block for block in content if not _is_file_of_text(block)]
    merged = {key: value for block in content if "text" in block for key, value in block.items()}
    others = [block for block in content if "text" not in block]
    first = next((position for position, block in enumerate(content) if "text" in block), 0)
    return [*others[:first], {"type": kind, **merged, "text": text}, *others[first:]]


def _is_file_of_text(block: Json) -> bool:
    return "text" not in block and bool(text_in(block))


def string_or_blocks(blocks: list[Json], old: object = None) -> Any:
    """Write plain text as a string, since some servers take nothing else.

    Several blocks are joined only if the `old` content was a string too.
    """
    is_plain = all(block.keys() == {"type", "text"} for block in blocks)
    if is_plain and (len(blocks) == 1 or isinstance(old, str)):
        return "".join(block["text"] for block in blocks)
    return blocks
