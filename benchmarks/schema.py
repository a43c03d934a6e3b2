"""What the schema plugin costs as a document grows. docs/plugins/schema.md has the method."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from typing import Any

import anyio

from streamhooks import Client
from streamhooks.testing import ScriptedModel
from streamhooks_schema import Schema

_RECORD = {
    "type": "object",
    "properties": {"id": {"type": "integer"}, "name": {"type": "string"}, "size": {"enum": ["S"]}},
    "required": ["id", "name"],
    "additionalProperties": False,
}
_SUMS = [
    {"type": "object", "properties": {"of": {"items": {"$ref": "#"}}, "op": {"const": op}}}
    for op in "+-*"
]


def records(count: int) -> Any:
    return [{"id": number, "name": "A blue shirt", "size": "S"} for number in range(count)]


def tree(count: int) -> Any:
    return {"of": [tree(count // 2), tree(count // 2)], "op": "*"} if count > 1 else 1


_CASES: dict[str, tuple[dict[str, Any], Callable[[int], Any]]] = {
    "One long string": ({"type": "string"}, lambda count: "A blue shirt.\n" * 3 * count),
    "Unique records": ({"items": _RECORD, "uniqueItems": True}, records),
    "`unevaluatedItems`": ({"allOf": [{"items": _RECORD}], "unevaluatedItems": False}, records),
    "A recursive `anyOf`": ({"anyOf": [*_SUMS, {"type": "number"}]}, tree),
}


async def cost(value: Any, *plugins: object) -> float:
    """CPU time in µs for each delta of four characters."""
    text = json.dumps(value)
    pieces = [text[at : at + 4] for at in range(0, len(text), 4)]
    client = Client(ScriptedModel(pieces), plugins=plugins, autoload=False)
    began = time.process_time()
    await client.run("Hi")
    return (time.process_time() - began) / len(pieces) * 1e6


async def measure() -> None:
    print("| Document | Without the plugin | With it | With it, 16 times as long |")
    print("|---|---|---|---|")
    for name, (schema, make) in _CASES.items():
        plugin = Schema(reply=schema)
        await cost(make(2), plugin)
        costs = await cost(make(256)), await cost(make(256), plugin), await cost(make(4096), plugin)
        print(f"| {name} | {' | '.join(f'{each:.0f}' for each in costs)} |")


if __name__ == "__main__":
    anyio.run(measure)
