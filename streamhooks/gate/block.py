"""One block of a reply, from its start to its end."""

from __future__ import annotations

from dataclasses import dataclass, field

from streamhooks.events import (
    ImageDelta,
    ImageEnd,
    ReasoningDelta,
    ReasoningEnd,
    TextDelta,
    TextEnd,
    ToolInputDelta,
    ToolInputEnd,
)
from streamhooks.gate.passage import PassageState
from streamhooks.hooks.arguments import ToolInfo

DeltaClass = type[TextDelta] | type[ReasoningDelta] | type[ToolInputDelta] | type[ImageDelta]
End = TextEnd | ReasoningEnd | ToolInputEnd | ImageEnd


@dataclass(slots=True, eq=False)
class Block:
    index: int  # as the consumer knows it
    origin: int  # as the provider does
    kind: str
    delta_class: DeltaClass
    passage: PassageState | None = None  # None if its deltas go out as they come
    tool: ToolInfo | None = None
    has_content: bool = False
    edited: bool = False
    end: End | None = None  # as the provider sent it
    released: list[str] = field(default_factory=list)
    half_pair: str = ""
    rewritten: str | None = None  # the arguments of a relayed call, if a plugin changed them

    @property
    def arguments(self) -> str:
        """Those of a call, as the model wrote them."""
        return self.passage.view.text if self.passage else "".join(self.released)

    def rejoin_surrogates(self, text: str) -> str:
        """A server that thinks in UTF-16 may cut a character in two. Its first half waits."""
        units = (self.half_pair + text).encode("utf-16", "surrogatepass")
        text = units.decode("utf-16", "surrogatepass")
        waits = "\ud800" <= text[-1] <= "\udbff" and self.end is None
        self.half_pair = text[-1] if waits else ""
        return text[:-1] if waits else text
