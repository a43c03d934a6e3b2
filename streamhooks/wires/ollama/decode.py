from __future__ import annotations

from collections.abc import Iterator

from streamhooks.errors import ProviderError
from streamhooks.events import Output, ToolInputEnd
from streamhooks.types.report import Report
from streamhooks.types.result import Usage
from streamhooks.wires.codec import Decoder, Json, Prose, count, reported_error

NAME = "ollama"


class OllamaDecoder(Decoder):
    def __init__(self) -> None:
        self._prose = Prose()
        self._identified = False

    def whole(self, data: Json) -> Iterator[Output]:
        return self.event(data)

    def event(self, data: Json) -> Iterator[Output]:
        if data.get("error"):
            # Ollama quotes a call that it cannot parse, which no hook has judged.
            raise ProviderError(reported_error(data).message.partition(": raw=")[0])
        if not self._identified:
            self._identified = True
            yield Report(model=data.get("model"))
        message = data.get("message") or {}
        if thinking := message.get("thinking"):
            yield from self._prose.reasoning(thinking)
            self._prose.end_fields["provider_data"] = {NAME: {}}
        if content := message.get("content"):
            yield from self._prose.text(content)
        for call in message.get("tool_calls") or ():
            yield from self._prose.close()
            name, arguments = call["function"]["name"], call["function"].get("arguments") or {}
            yield ToolInputEnd(self._prose.new_index(), call.get("id") or "", name, arguments)
        if data.get("done"):
            self.complete = self.closed = True
            usage = Usage(count(data, "prompt_eval_count"), count(data, "eval_count"))
            yield Report(finish_reason=data.get("done_reason"), usage=usage)

    def last_events(self) -> Iterator[Output]:
        yield from self._prose.close()
