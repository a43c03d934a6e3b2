"""A Hugging Face model, in this process.

A token is computed only when the loop asks for one, so closing the stream stops the model.
"""

from __future__ import annotations

import re
import threading
from collections.abc import AsyncIterator, Callable
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar

import anyio.to_thread

from streamhooks.errors import ConfigError, missing_extra
from streamhooks.events import Output
from streamhooks.matching.matcher import Matcher
from streamhooks.providers.local_bans import Banning
from streamhooks.providers.prefill import TrailingSpace
from streamhooks.providers.protocol import Capabilities, Provider, ProviderSettings
from streamhooks.types.messages import ImagePart
from streamhooks.types.report import Report
from streamhooks.types.request import Request
from streamhooks.types.result import Usage

if TYPE_CHECKING:
    from streamhooks.providers.local_model import Generation, LocalModel

T = TypeVar("T")

DEFAULT_MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


class LocalProvider(Provider):
    """Runs a model with transformers. It is loaded for the first request, and then kept."""

    name = "local"
    capabilities = Capabilities(prefill=True, tools=False, images=False)

    def __init__(self, settings: ProviderSettings) -> None:
        if not (find_spec("transformers") and find_spec("torch")):
            raise missing_extra("local", "local models need")
        if settings.base_url:
            raise ConfigError("a local model has no base URL; name a provider such as openai-chat")
        self.model: str = settings.model
        self._loaded: LocalModel | None = None
        self._load_lock = threading.Lock()

    async def stream(self, request: Request) -> AsyncIterator[Output]:
        _refuse_unsupported(request)
        messages = request.to_dicts()
        if request.prefill is not None:
            messages = messages[:-1]  # the prefill goes after the chat template, not into it
        prefill = TrailingSpace(request.prefill or "")
        generation = await _in_thread(
            partial(self._start_generation, messages, prefill.trimmed, request),
            abandon_on_cancel=True,
        )
        yield Report(model=self.model)
        stops = _StopSequences(request.stop)
        source: Generation | Banning = generation
        if request.avoid:
            source = Banning(generation, request.avoid, prefill.trimmed)
        while generation.finish_reason is None and not stops.found:
            text = await _in_thread(source.next_text)
            yield Report(usage=Usage(generation.input_tokens, generation.output_tokens))
            yield stops.feed(prefill.skip(text))
        yield stops.finish()
        yield Report(finish_reason="stop" if stops.found else generation.finish_reason)

    def _start_generation(
        self, messages: list[dict[str, Any]], prefill: str, request: Request
    ) -> Generation:
        from streamhooks.providers.local_model import Generation, LocalModel  # imports torch

        with self._load_lock:
            if self._loaded is None:
                self._loaded = LocalModel(self.model)
        return Generation(self._loaded, messages, prefill, request)


async def _in_thread(work: Callable[[], T], *, abandon_on_cancel: bool = False) -> T:
    """Run `work` in a thread that is left with no reference to it, or to its result.

    anyio's threads are daemons, and let go of a job only after they have answered. One that is
    slow to do so would free the model while Python exits, and torch then aborts the process.
    """
    jobs = [work]
    results: list[T] = []
    await anyio.to_thread.run_sync(
        lambda: results.append(jobs.pop()()), abandon_on_cancel=abandon_on_cancel
    )
    return results.pop()


def _refuse_unsupported(request: Request) -> None:
    parts = [part for message in request.messages for part in message.content]
    unsupported = {
        "tools": request.tools,
        "images": any(isinstance(part, ImagePart) for part in parts),
        "extra": request.extra,
    }
    for name, given in unsupported.items():
        if given:
            raise ConfigError(f"the local provider takes no {name}")


class _StopSequences:
    """Ends the text at the first stop sequence, holding back what may be the start of one."""

    def __init__(self, stops: tuple[str, ...]) -> None:
        self._scan = Matcher([re.escape(stop) for stop in stops if stop]).scan()
        self._held = ""
        self._released = 0  # how many characters have been returned
        self.found = False

    def feed(self, text: str) -> str:
        """Return the text that is now known to come before any stop sequence."""
        matches = self._scan.feed(text)
        self.found = bool(matches)
        end = matches[0].start if matches else self._scan.safe
        unreleased = self._held + text
        size = end - self._released
        self._held = unreleased[size:]
        self._released = end
        return unreleased[:size]

    def finish(self) -> str:
        """Return the held text if it has turned out to be no stop sequence."""
        return "" if self.found else self._held
