"""Serves a strict API: `server.play(Fake(api).will_say(...))`."""

from dataclasses import dataclass, replace

from tests.support.server import json_reply
from tests.support.strict.api import Refusal, Sent


class Abandoned(list):
    """The blocks of a reply that the client is expected to abort. The server does not store it."""


@dataclass
class Exchange:
    sent: Sent
    refusal: Refusal | None


class Fake:
    def __init__(self, api):
        self.api = api
        self.script = []
        self.exchanges = []
        self._earlier = {}

    def will_say(self, *replies):
        """Add replies to the script. Each is a list of blocks from `tests.support.wires`."""
        self.script += replies
        return self

    @property
    def refusals(self):
        return [exchange.refusal for exchange in self.exchanges if exchange.refusal]

    def __call__(self, request):
        sent = Sent(request.json, request.path, request.headers, dict(self._earlier))
        refusal = self.api.refusal(sent)
        self.exchanges.append(Exchange(sent, refusal))
        if refusal:
            return self.api.error_reply(refusal)
        if not self.script:
            return json_reply(self.api.error("the script has no reply left"), 400)
        scripted = self.script.pop(0)
        id = f"r{len(self.exchanges)}"
        blocks = self.api.signed(sent, list(scripted), id)
        if earlier := self.api.remembered(sent, blocks, id):
            abandoned = isinstance(scripted, Abandoned)
            self._earlier[id] = replace(earlier, stored=earlier.stored and not abandoned)
        return self.api.reply(sent, blocks, id)
