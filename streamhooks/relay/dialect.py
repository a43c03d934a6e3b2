"""Works out how the server of a relayed request departs from its wire, and what it can do."""

from __future__ import annotations

import httpx

from streamhooks._util.http_response import Headers
from streamhooks.providers.hosts import preset_at
from streamhooks.providers.presets import PRESETS
from streamhooks.providers.protocol import Capabilities
from streamhooks.relay.headers import value_of
from streamhooks.wires.codec import Json, Target, Wire


class Dialect:
    """From the server's address, from the client's own request, and from `prefill`.

    With `prefill`, the user has said that the server continues a last message of the assistant's.
    """

    def __init__(
        self, wire: Wire, url: httpx.URL, body: Json, asked: Target, *, prefill: bool
    ) -> None:
        self._asked = asked
        self._quirks = set(wire.history.quirks_shown_by(body))
        preset = preset_at(url)
        if preset is None:
            if prefill and not self._quirks:  # vLLM needs these, and its kin take or ignore them
                self._quirks.update(PRESETS["vllm"].quirks)
        elif preset.wire in (wire.name, "ollama"):  # Ollama serves every API alike
            self._quirks.update(preset.quirks)
            prefill |= preset.capabilities.prefill
        self.capabilities = Capabilities(prefill=prefill)

    @property
    def target(self) -> Target:
        return Target(self._asked.model, self._asked.streaming, frozenset(self._quirks))

    def learn_from(self, response_headers: Headers) -> None:
        """llama.cpp says who it is, on whichever port it listens."""
        if value_of(response_headers, b"server") == "llama.cpp":
            self._quirks.discard("bad_words")
            self._quirks.add("bans_by_grammar")
