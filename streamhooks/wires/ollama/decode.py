"""Decodes Ollama's chat API. A stream has one object on each line:

    {"model": ..., "message": {"thinking": ..., "content": ..., "tool_calls": [...]}, "done": false}
    {"done": true, "done_reason": "stop", "prompt_eval_count": 10, "eval_count": 20}

Each call arrives whole. A response that is not streamed is one object of the same shape.
"""

from __future__ import annotations

from collections.abc import Iterator

from streamhooks.errors import ProviderError
from streamhooks.events import Output, ToolInputEnd
from streamhooks.types.report import Report
from streamhooks.types.result import Usage
from streamhooks.wires.block_builder import BlockBuilder
from streamhooks.wires.codec import Decoder, Json
from streamhooks.wires.decoding import reported_error, token_count

NAME = "ollama"


class OllamaDecoder(Decoder):
    def __init__(self) -> None:
        self._blocks = BlockBuilder()
        self._has_reported_model = False

    def whole_response(self, data: Json) -> Iterator[Output]:
        return self.event(data)

    def event(self, data: Json) -> Iterator[Output]:
        if data.get("error"):
            # Ollama quotes a call that it cannot parse, which no hook has judged.
            raise ProviderError(reported_error(data).message.partition(": raw=")[0])
        if not self._has_reported_model:
            self._has_reported_model = True
            yield Report(model=data.get("model"))
        message = data.get("message") or {}
        if thinking := message.get("thinking"):
            yield from self._blocks.add_reasoning(thinking)
            self._blocks.end_fields["provider_data"] = {NAME: {}}
        if content := message.get("content"):
            yield from self._blocks.add_text(content)
        for call in message.get("tool_calls") or ():
            yield from self._blocks.close()
            name = call["function"]["name"]
            arguments = call["function"].get("arguments") or {}
            yield ToolInputEnd(self._blocks.new_index(), call.get("id") or "", name, arguments)
        if data.get("done"):
            self.complete = self.closed = True
            usage = Usage(token_count(data, "prompt_eval_count"), token_count(data, "eval_count"))
            yield Report(finish_reason=data.get("done_reason"), usage=usage)

    def last_events(self) -> Iterator[Output]:
        yield from self._blocks.close()
