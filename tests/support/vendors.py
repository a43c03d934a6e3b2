"""Replies as OpenAI, Anthropic and Google send them, complete enough for their own SDKs.

Wherever a server may repeat the text, these do: in logprobs, in closing events, and in a field that
no one knows.
"""

import json

from tests.support import wires
from tests.support.server import Reply, json_reply

HEADERS = {"content-type": "text/event-stream", "x-ratelimit-remaining-requests": "41"}


def events_in(text):
    lines = (line[6:] for line in text.split("\n") if line.startswith("data: {"))
    return list(map(json.loads, lines))


class Vendor:
    def frame(self, event):
        return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()

    def is_streamed(self, request):
        return request.json.get("stream")

    def says(self, *blocks, id="r1"):
        """Streamed or whole, as it is asked for."""

        def reply(request):
            if not self.is_streamed(request):
                return json_reply(self.whole(blocks, id), x_ratelimit_remaining_requests="41")
            events = [*self.carry(blocks, id), *self.end(blocks, id)]
            return Reply([*map(self.frame, events)], headers=HEADERS)

        return reply

    def starts_saying(self, *blocks, id="r0", cut=0):
        events = list(self.carry(blocks, id))
        return Reply([*map(self.frame, events[: len(events) - cut])], headers=HEADERS, then="hang")


class Chat(Vendor):
    name, path, block_ends = "chat", "/v1/chat/completions", 0
    usage = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}

    def request(self, prompt="Hi", **fields):
        return {"model": "m", "messages": [{"role": "user", "content": prompt}], **fields}

    def frame(self, event):
        return f"data: {event if event == '[DONE]' else json.dumps(event)}\n\n".encode()

    def chunk(self, id, *choices, **fields):
        head = {"id": id, "object": "chat.completion.chunk", "created": 1, "model": "m"}
        return {**head, "choices": [{"index": 0, **choice} for choice in choices], **fields}

    def logprobs(self, text):
        return {"content": [{"token": text, "logprob": -1, "top_logprobs": []}]}

    def carry(self, blocks, id):
        yield self.chunk(id, {"delta": {"role": "assistant", "content": ""}})
        calls = wires.of_kind("call", blocks)
        for block in blocks:
            if block.kind == "call":
                at = {"index": calls.index(block)}
                function = {"name": block.name, "arguments": ""}
                first = {**at, "id": block.id, "type": "function", "function": function}
                yield self.chunk(id, {"delta": {"tool_calls": [first]}})
            for piece in block.pieces:
                delta = {"content" if block.kind == "text" else "reasoning_content": piece}
                if block.kind == "call":
                    delta = {"tool_calls": [{**at, "function": {"arguments": piece}}]}
                yield self.chunk(id, {"delta": delta, "logprobs": self.logprobs(piece)}, copy=piece)

    def finish(self, blocks):
        return "tool_calls" if wires.of_kind("call", blocks) else "stop"

    def end(self, blocks, id):
        yield self.chunk(id, {"delta": {}, "finish_reason": self.finish(blocks)})
        yield self.chunk(id, usage=self.usage, copy=everything(blocks))
        yield "[DONE]"

    def whole(self, blocks, id):
        message = wires.WRITERS["openai-chat"].whole(blocks, "")["choices"][0]["message"]
        calls = [{**call, "type": "function"} for call in message["tool_calls"]]
        message = {**message, "role": "assistant", "tool_calls": calls or None}
        logprobs = self.logprobs(everything(blocks))
        choice = {"message": message, "finish_reason": self.finish(blocks), "logprobs": logprobs}
        whole = self.chunk(id, choice, usage=self.usage, copy=everything(blocks))
        return {**whole, "object": "chat.completion"}


class Responses(Vendor):
    name, path, block_ends = "responses", "/v1/responses", 3

    def request(self, prompt="Hi", **fields):
        return {"model": "m", "input": prompt, **fields}

    def part(self, block, text):
        if block.kind == "reasoning":
            return {"type": "summary_text", "text": text}
        logprobs = [{"token": text, "bytes": [], "logprob": -1, "top_logprobs": []}]
        return {"type": "output_text", "text": text, "annotations": [], "logprobs": logprobs}

    def item(self, block, id, done):
        item = wires.WRITERS["openai-responses"].item(block, block.whole * done)
        item |= {"id": f"{item['id']}_{id}", "status": "completed" if done else "in_progress"}
        parts = [self.part(block, block.whole)] * done
        if block.kind == "text":
            item |= {"role": "assistant", "content": parts}
        return item | ({"summary": parts} if block.kind == "reasoning" else {})

    def carry(self, blocks, id):
        yield {
            "type": "response.created",
            "response": self.whole([], id) | {"status": "in_progress"},
        }
        for index, block in enumerate(blocks):
            added, done = self.item(block, id, False), self.item(block, id, True)
            name = wires.Responses.deltas[block.kind]
            parts = "content_part" if block.kind == "text" else "reasoning_summary_part"
            at = {"item_id": added["id"], "content_index": 0, "summary_index": 0}
            events = [
                ("output_item.added", {"item": added}),
                (f"{parts}.added", {**at, "part": self.part(block, "")}),
                *((f"{name}.delta", {**at, "delta": p, "copy": p}) for p in block.pieces),
                (f"{name}.done", {**at, "text": block.whole, "arguments": block.whole}),
                (f"{parts}.done", {**at, "part": self.part(block, block.whole)}),
                ("output_item.done", {"item": done}),
            ]
            for kind, fields in events:
                if block.kind != "call" or "part" not in fields:
                    yield {"type": f"response.{kind}", "output_index": index, **fields}

    def end(self, blocks, id):
        yield {"type": "response.completed", "response": self.whole(blocks, id)}

    def whole(self, blocks, id):
        details = {"input_tokens_details": {"cached_tokens": 0}}
        details |= {"output_tokens_details": {"reasoning_tokens": 0}}
        return {
            "id": id,
            "object": "response",
            "created_at": 1,
            "model": "m",
            "status": "completed",
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "output": [self.item(block, id, True) for block in blocks],
            "usage": {"input_tokens": 11, "output_tokens": 7, "total_tokens": 18, **details},
            "copy": everything(blocks),
        }


class Messages(Vendor):
    name, path, block_ends = "messages", "/v1/messages", 1
    wire = wires.WRITERS["anthropic"]

    def request(self, prompt="Hi", **fields):
        return Chat().request(prompt, max_tokens=50, **fields)

    def reason(self, blocks):
        return "tool_use" if wires.of_kind("call", blocks) else "end_turn"

    def carry(self, blocks, id):
        yield {"type": "message_start", "message": self.whole([], id) | {"stop_reason": None}}
        for event in self.wire.carry(blocks):
            yield event | ({"copy": str(event["delta"])} if "delta" in event else {})

    def end(self, blocks, id):
        return [
            event | {"copy": everything(blocks)} for event in self.wire.end(self.reason(blocks))
        ]

    def whole(self, blocks, id):
        head = {"id": id, "type": "message", "role": "assistant", "model": "m"}
        return head | self.wire.whole(blocks, self.reason(blocks)) | {"copy": everything(blocks)}


class Gemini(Vendor):
    name, block_ends = "gemini", 0
    path = "/v1beta/models/m:generateContent"
    stream_path = "/v1beta/models/m:streamGenerateContent?alt=sse"
    wire = wires.WRITERS["gemini"]

    def request(self, prompt="Hi", **fields):
        return {"contents": [{"role": "user", "parts": [{"text": prompt}]}], **fields}

    def is_streamed(self, request):
        return ":streamGenerateContent" in request.path

    def frame(self, event):
        return f"data: {json.dumps(event)}\r\n\r\n".encode()

    def chunk(self, id, parts, copy, **ending):
        logprobs = {"chosenCandidates": [{"token": copy}]}
        candidate = {"content": {"role": "model", "parts": parts}, "logprobsResult": logprobs}
        usage = {"promptTokenCount": 11, "candidatesTokenCount": 7}
        head = {"responseId": id, "modelVersion": "m", "usageMetadata": usage}
        return {"candidates": [candidate | ending], **head, "copy": copy}

    def carry(self, blocks, id):
        return [self.chunk(id, [part], str(part)) for part in self.wire.parts(blocks)]

    def end(self, blocks, id):
        return [self.chunk(id, [{"text": ""}], everything(blocks), finishReason="STOP")]

    def whole(self, blocks, id):
        parts = list(self.wire.parts(blocks))
        return self.chunk(id, parts, everything(blocks), finishReason="STOP")


def everything(blocks):
    return "".join(block.whole for block in blocks)


VENDORS = {vendor.name: vendor for vendor in (Chat(), Responses(), Messages())}
GEMINI = Gemini()  # apart, since its path and not its body asks for a stream
