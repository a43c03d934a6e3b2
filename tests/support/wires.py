"""Writes one scripted reply in each wire's format, streamed or whole.

A script is a list of blocks. A writer gives the events that carry them, the events that end the
reply, an error event, and the same reply as one object.
"""

import json
import struct
import zlib
from dataclasses import dataclass

from streamhooks import Client
from tests.support.server import Reply, json_reply

SIGNATURE = "c2lnbmVk"
USAGE = (11, 7)


@dataclass
class Block:
    kind: str
    pieces: tuple
    id: str = ""
    name: str = ""
    signature: str = SIGNATURE

    @property
    def whole(self):
        return "".join(self.pieces)

    @property
    def arguments(self):
        return json.loads(self.whole)


def text(*pieces):
    return Block("text", pieces)


def thought(*pieces):
    return Block("reasoning", pieces)


def call(name, *pieces, id="c1"):
    return Block("call", pieces, id, name)


def of_kind(kind, blocks):
    return [block for block in blocks if block.kind == kind]


class Writer:
    content_type = "text/event-stream"
    streams_arguments = True
    signs = False

    def frame(self, event):
        return b"data: " + json.dumps(event, ensure_ascii=False).encode() + b"\n\n"

    def reply(self, events, then="end"):
        return Reply([*map(self.frame, events)], 200, {"content-type": self.content_type}, then)

    def says(self, *blocks, finish="stop"):
        return self.reply([*self.carry(blocks), *self.end(self.finish[finish])])

    def starts_saying(self, *blocks):
        return self.reply(self.carry(blocks), "hang")

    def says_whole(self, *blocks):
        return json_reply(self.whole(blocks, self.finish["stop"]))

    def client(self, server, **options):
        return Client(f"{self.name}:m", base_url=server.url, api_key="test-key", **options)

    def error(self, message):
        return {"error": {"message": message}}


class Chat(Writer):
    name = "openai-chat"
    finish = {"stop": "stop", "length": "length"}
    usage = {"prompt_tokens": USAGE[0], "completion_tokens": USAGE[1]}

    def carry(self, blocks):
        for index, block in enumerate(blocks):
            if block.kind == "call":
                first = {"index": index, "id": block.id, "function": {"name": block.name}}
                rest = [{"index": index, "function": {"arguments": p}} for p in block.pieces]
                deltas = [{"tool_calls": [entry]} for entry in (first, *rest)]
            else:
                field = "content" if block.kind == "text" else "reasoning"
                deltas = [{field: piece} for piece in block.pieces]
            yield from ({"choices": [{"delta": delta}]} for delta in deltas)

    def end(self, reason):
        return [{"choices": [{"finish_reason": reason}]}, {"choices": [], "usage": self.usage}]

    def whole(self, blocks, reason):
        message = {
            "content": "".join(b.whole for b in of_kind("text", blocks)),
            "reasoning": "".join(b.whole for b in of_kind("reasoning", blocks)),
            "tool_calls": [
                {"id": b.id, "function": {"name": b.name, "arguments": b.whole}}
                for b in of_kind("call", blocks)
            ],
        }
        return {"choices": [{"message": message, "finish_reason": reason}], "usage": self.usage}


class Responses(Writer):
    name = "openai-responses"
    signs = True
    finish = {
        "stop": {"status": "completed"},
        "length": {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}},
    }
    deltas = {
        "text": "output_text",
        "reasoning": "reasoning_summary_text",
        "call": "function_call_arguments",
    }

    def item(self, block, content):
        if block.kind == "text":
            return {"type": "message", "id": "msg_1", "content": [{"text": content}]}
        if block.kind == "reasoning":
            fields = {"summary": [{"text": content}], "encrypted_content": block.signature}
            return {"type": "reasoning", "id": "rs_1", **fields}
        fields = {"call_id": block.id, "name": block.name, "arguments": content}
        return {"type": "function_call", "id": f"fc_{block.id}", **fields}

    def carry(self, blocks):
        for index, block in enumerate(blocks):
            at = {"output_index": index}
            yield {"type": "response.output_item.added", **at, "item": self.item(block, "")}
            for piece in block.pieces:
                yield {"type": f"response.{self.deltas[block.kind]}.delta", **at, "delta": piece}
            yield {"type": "response.output_item.done", **at, "item": self.item(block, block.whole)}

    def end(self, reason):
        return [{"type": f"response.{reason['status']}", "response": self.whole([], reason)}]

    def whole(self, blocks, reason):
        usage = {"input_tokens": USAGE[0], "output_tokens": USAGE[1]}
        return {**reason, "output": [self.item(b, b.whole) for b in blocks], "usage": usage}

    def error(self, message):
        return {"type": "response.failed", "response": {"error": {"message": message}}}


class Anthropic(Writer):
    name = "anthropic"
    signs = True
    finish = {"stop": "end_turn", "length": "max_tokens"}
    usage = {"input_tokens": USAGE[0], "output_tokens": USAGE[1]}
    deltas = {
        "text": ("text_delta", "text"),
        "reasoning": ("thinking_delta", "thinking"),
        "call": ("input_json_delta", "partial_json"),
    }

    def block(self, block, whole):
        if block.kind == "call":
            arguments = block.arguments if whole else {}
            return {"type": "tool_use", "id": block.id, "name": block.name, "input": arguments}
        field = self.deltas[block.kind][1]
        return {"type": field, field: block.whole * whole, "signature": block.signature * whole}

    def carry(self, blocks):
        for index, block in enumerate(blocks):
            kind, field = self.deltas[block.kind]
            deltas = [{"type": kind, field: piece} for piece in block.pieces]
            if block.kind == "reasoning":
                deltas.append({"type": "signature_delta", "signature": block.signature})
            start = self.block(block, False)
            yield {"type": "content_block_start", "index": index, "content_block": start}
            yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
            yield {"type": "content_block_stop", "index": index}

    def end(self, reason):
        delta = {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": self.usage}
        return [delta, {"type": "message_stop"}]

    def whole(self, blocks, reason):
        content = [self.block(block, True) for block in blocks]
        return {"content": content, "stop_reason": reason, "usage": self.usage}


class Gemini(Writer):
    name = "gemini"
    signs = True
    streams_arguments = False
    finish = {"stop": "STOP", "length": "MAX_TOKENS"}

    def parts(self, blocks):
        for block in blocks:
            if block.kind == "call":
                function = {"id": block.id, "name": block.name, "args": block.arguments}
                yield {"functionCall": function, "thoughtSignature": block.signature}
            else:
                yield from ({"text": p, "thought": block.kind != "text"} for p in block.pieces)

    def carry(self, blocks):
        return [{"candidates": [{"content": {"parts": [part]}}]} for part in self.parts(blocks)]

    def end(self, reason):
        return [self.whole([], reason)]

    def whole(self, blocks, reason):
        candidate = {"content": {"parts": list(self.parts(blocks))}, "finishReason": reason}
        usage = {"promptTokenCount": USAGE[0], "candidatesTokenCount": USAGE[1]}
        return {"candidates": [candidate], "usageMetadata": usage}


class Interactions(Writer):
    name = "gemini-interactions"
    signs = True
    finish = {"stop": "completed", "length": "budget_exceeded"}

    def step(self, block, whole):
        if block.kind == "call":
            arguments = block.arguments if whole else {}
            return {
                "type": "function_call",
                "id": block.id,
                "name": block.name,
                "arguments": arguments,
            }
        content = [{"type": "text", "text": block.whole}] * whole
        if block.kind == "text":
            return {"type": "model_output", "content": content}
        return {"type": "thought", "summary": content, "signature": block.signature}

    def carry(self, blocks):
        for index, block in enumerate(blocks):
            yield {"event_type": "step.start", "index": index, "step": self.step(block, False)}
            for piece in block.pieces:
                delta = {
                    "text": {"type": "text", "text": piece},
                    "reasoning": {"type": "thought_summary", "content": {"text": piece}},
                    "call": {"type": "arguments_delta", "arguments": piece},
                }[block.kind]
                yield {"event_type": "step.delta", "index": index, "delta": delta}
            yield {"event_type": "step.stop", "index": index}

    def end(self, reason):
        return [{"event_type": "interaction.completed", "interaction": self.whole([], reason)}]

    def whole(self, blocks, reason):
        usage = {"total_input_tokens": USAGE[0], "total_output_tokens": USAGE[1]}
        return {"status": reason, "steps": [self.step(b, True) for b in blocks], "usage": usage}


class Ollama(Writer):
    name = "ollama"
    content_type = "application/x-ndjson"
    streams_arguments = False
    finish = {"stop": "stop", "length": "length"}

    def frame(self, event):
        return json.dumps(event, ensure_ascii=False).encode() + b"\n"

    def message(self, blocks):
        return {
            "content": "".join(b.whole for b in of_kind("text", blocks)),
            "thinking": "".join(b.whole for b in of_kind("reasoning", blocks)),
            "tool_calls": [
                {"id": b.id, "function": {"name": b.name, "arguments": b.arguments}}
                for b in of_kind("call", blocks)
            ],
        }

    def carry(self, blocks):
        for block in blocks:
            parts = (
                [block] if block.kind == "call" else [Block(block.kind, (p,)) for p in block.pieces]
            )
            yield from ({"message": self.message([part]), "done": False} for part in parts)

    def end(self, reason):
        return [self.whole([], reason)]

    def whole(self, blocks, reason):
        counts = {"prompt_eval_count": USAGE[0], "eval_count": USAGE[1]}
        return {"message": self.message(blocks), "done": True, "done_reason": reason, **counts}

    def error(self, message):
        return {"error": message}


class Cohere(Writer):
    name = "cohere"
    finish = {"stop": "COMPLETE", "length": "MAX_TOKENS"}
    usage = {"billed_units": {"input_tokens": USAGE[0], "output_tokens": USAGE[1]}}

    def carry(self, blocks):
        def event(kind, **message):
            return {"type": kind, "index": index, "delta": {"message": message}}

        for index, block in enumerate(blocks):
            if block.kind == "call":
                yield event(
                    "tool-call-start", tool_calls={"id": block.id, "function": {"name": block.name}}
                )
                for piece in block.pieces:
                    yield event("tool-call-delta", tool_calls={"function": {"arguments": piece}})
                yield {"type": "tool-call-end", "index": index}
            else:
                field = "text" if block.kind == "text" else "thinking"
                yield from (event("content-delta", content={field: p}) for p in block.pieces)

    def end(self, reason):
        return [{"type": "message-end", "delta": {"finish_reason": reason, "usage": self.usage}}]

    def whole(self, blocks, reason):
        chat = Chat().whole(blocks, reason)["choices"][0]["message"]
        content = [{"thinking": chat["reasoning"]}, {"text": chat["content"]}]
        message = {"content": content, "tool_calls": chat["tool_calls"]}
        return {"message": message, "finish_reason": reason, "usage": self.usage}

    def error(self, message):
        return {"type": "message-end", "delta": {"finish_reason": "ERROR", "error": message}}


class Bedrock(Writer):
    name = "bedrock"
    content_type = "application/vnd.amazon.eventstream"
    signs = True
    finish = {"stop": "end_turn", "length": "max_tokens"}
    usage = {"inputTokens": USAGE[0], "outputTokens": USAGE[1]}

    def frame(self, event):
        ((name, body),) = event.items()
        kind = "exception" if name.endswith("Exception") else "event"
        headers = b"".join(
            bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
            for key, value in {":message-type": kind, f":{kind}-type": name}.items()
        )
        payload = json.dumps(body, ensure_ascii=False).encode()
        frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
        return frame + struct.pack(">I", zlib.crc32(frame))

    def carry(self, blocks):
        for index, block in enumerate(blocks):
            at = {"contentBlockIndex": index}
            if block.kind == "call":
                start = {"toolUse": {"toolUseId": block.id, "name": block.name}}
                yield {"contentBlockStart": {**at, "start": start}}
                deltas = [{"toolUse": {"input": piece}} for piece in block.pieces]
            else:
                deltas = [{"text": piece} for piece in block.pieces]
            if block.kind == "reasoning":
                deltas = [
                    {"reasoningContent": d} for d in (*deltas, {"signature": block.signature})
                ]
            yield from ({"contentBlockDelta": {**at, "delta": delta}} for delta in deltas)
            yield {"contentBlockStop": at}

    def end(self, reason):
        return [{"messageStop": {"stopReason": reason}}, {"metadata": {"usage": self.usage}}]

    def whole(self, blocks, reason):
        def content(block):
            if block.kind == "call":
                return {
                    "toolUse": {"toolUseId": block.id, "name": block.name, "input": block.arguments}
                }
            signed = {"reasoningText": {"text": block.whole, "signature": block.signature}}
            return {"text": block.whole} if block.kind == "text" else {"reasoningContent": signed}

        message = {"content": [content(block) for block in blocks]}
        return {"output": {"message": message}, "stopReason": reason, "usage": self.usage}

    def error(self, message):
        return {"throttlingException": {"message": message}}


WRITERS = {cls.name: cls() for cls in Writer.__subclasses__()}
