"""A scripted model that speaks every agent's API, and notes what it is sent."""

import re
from dataclasses import dataclass, replace

from tests.support import vendors, wires
from tests.support.server import json_reply


class ResponsesWithCustomTools(vendors.Responses):
    def item(self, block, id, done):
        if block.kind != "custom":
            return super().item(block, id, done)
        fields = {"call_id": block.id, "name": block.name, "input": block.whole * done}
        return {"type": "custom_tool_call", "id": f"ctc_{id}", **fields}

    def carry(self, blocks, id):
        """A custom call comes last."""
        ordinary = [block for block in blocks if block.kind != "custom"]
        yield from super().carry(ordinary, id)
        for block in wires.of_kind("custom", blocks):
            added, done = self.item(block, id, False), self.item(block, id, True)
            at = {"output_index": len(ordinary), "item_id": added["id"]}
            yield {"type": "response.output_item.added", **at, "item": added}
            for piece in block.pieces:
                yield {"type": "response.custom_tool_call_input.delta", **at, "delta": piece}
            yield {"type": "response.custom_tool_call_input.done", **at, "input": block.whole}
            yield {"type": "response.output_item.done", **at, "item": done}


_BY_PATH = {v.path: v for v in (vendors.Chat(), vendors.Messages(), ResponsesWithCustomTools())}
_GEMINI_PATH = re.compile(r"/v1beta/models/(?P<model>.+):(?P<stream>streamG|g)enerateContent")


@dataclass
class Turn:
    """A request that offered tools, and the working folder's files when it came."""

    model: str
    body: str
    files: dict


class Model:
    """Gives the next of `replies` to each request that offers tools, and then says that it is done.

    A reply is a list of blocks, or a function that makes one from the request's body.
    """

    def __init__(self, replies, folder):
        self.turns = []
        self._replies = list(replies)
        self._folder = folder

    def __call__(self, request):
        path = request.path.partition("?")[0]
        gemini = _GEMINI_PATH.fullmatch(path)
        if not gemini and path not in _BY_PATH:
            return json_reply({"error": {"message": "no such route"}}, 404)
        blocks = [wires.text("Done.")]
        if request.json.get("tools") or b'"additional_tools"' in request.body:
            model, body = (
                gemini["model"] if gemini else request.json["model"],
                request.body.decode(),
            )
            self.turns.append(Turn(model, body, files_in(self._folder)))
            if self._replies:
                reply = self._replies.pop(0)
                blocks = reply(body) if callable(reply) else reply
        number = len(self.turns)
        blocks = [replace(block, id=f"call_{number}") for block in blocks]
        if not gemini:
            return _BY_PATH[path].says(*blocks, id=f"r{number}")(request)
        writer = wires.WRITERS["gemini"]
        return writer.says_whole(*blocks) if gemini["stream"] == "g" else writer.says(*blocks)


def files_in(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}
