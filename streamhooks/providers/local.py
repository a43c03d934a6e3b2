"""A Hugging Face model, in this process.

A token is computed only when the loop asks for one, so closing the stream stops the model.
"""

from __future__ import annotations

import re
import threading
from collections.abc import AsyncIterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import anyio.to_thread

from streamhooks.errors import ConfigError, missing_extra
from streamhooks.events import Output
from streamhooks.matching.matcher import Matcher
from streamhooks.providers.prefill import TrailingSpace
from streamhooks.providers.protocol import Capabilities, Provider, ProviderSettings
from streamhooks.types.messages import ImagePart
from streamhooks.types.report import Report
from streamhooks.types.request import Request
from streamhooks.types.result import Usage

if TYPE_CHECKING:
    from streamhooks.providers.local_model import Generation, LocalModel

DEFAULT_MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


class LocalProvider(Provider):
    name = "local"
    capabilities = Capabilities(prefill=True, tools=False, images=False)

    def __init__(self, settings: ProviderSettings) -> None:
        if not (find_spec("transformers") and find_spec("torch")):
            raise missing_extra("local", "local models need")
        if settings.base_url:
            raise ConfigError("a local model has no base URL; name a provider such as openai-chat")
        self.model: str = settings.model
        self._loaded: LocalModel | None = None
        self._loading = threading.Lock()

    async def stream(self, request: Request) -> AsyncIterator[Output]:
        _refuse_unsupported(request)
        messages = request.to_dicts()[: None if request.prefill is None else -1]
        prefill = TrailingSpace(request.prefill or "")
        generation = await anyio.to_thread.run_sync(
            self._begin, messages, prefill.trimmed, request, abandon_on_cancel=True
        )
        yield Report(model=self.model)
        stops = _StopSequences(request.stop)
        while generation.finish_reason is None and not stops.found:
            text = await anyio.to_thread.run_sync(generation.next_text)
            yield Report(usage=Usage(generation.input_tokens, generation.output_tokens))
            yield stops.cut(prefill.skip(text))
        yield stops.rest()
        yield Report(finish_reason="stop" if stops.found else generation.finish_reason)

    def _begin(self, messages: list[dict[str, Any]], prefill: str, request: Request) -> Generation:
        from streamhooks.providers.local_model import Generation, LocalModel  # imports torch

        with self._loading:
            self._loaded = self._loaded or LocalModel(self.model)
        return Generation(self._loaded, messages, prefill, request)


def _refuse_unsupported(request: Request) -> None:
    unsupported = {
        "tools": request.tools,
        "images": any(isinstance(p, ImagePart) for m in request.messages for p in m.content),
        "extra": request.extra,
    }
    for name, given in unsupported.items():
        if given:
            raise ConfigError(f"the local provider takes no {name}")


class _StopSequences:
    def __init__(self, stops: tuple[str, ...]) -> None:
        self._scan = Matcher([re.escape(stop) for stop in stops if stop]).scan()
        self._held = ""
        self._offset = 0
        self.found = False

    def cut(self, text: str) -> str:
        matches = self._scan.feed(text)
        self.found = bool(matches)
        end = matches[0].start if matches else self._scan.safe
        text, size = self._held + text, end - self._offset
        self._held, self._offset = text[size:], end
        return text[:size]

    def rest(self) -> str:
        return "" if self.found else self._held
