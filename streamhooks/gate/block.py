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
    """A stretch of text or reasoning, one call's input, or an image."""

    index: int  # as the consumer's events number it
    origin: int  # as the provider's did
    kind: str
    delta_class: DeltaClass
    passage: PassageState | None = None  # None if no hook judges it, and it need not wait
    tool: ToolInfo | None = None
    has_content: bool = False
    edited: bool = False
    end: End | None = None  # as the provider sent it
    released: list[str] = field(default_factory=list)
    released_to: int = 0  # in its passage
    half_pair: str = ""  # the first half of a surrogate pair, until the second comes
    rewritten: str | None = None  # the arguments of a relayed call, if a plugin changed them

    @property
    def arguments(self) -> str:
        """Those of a call, as the model wrote them, whether or not they have been released."""
        return self.passage.public.text if self.passage else "".join(self.released)

    @property
    def is_released_call(self) -> bool:
        """Whether this is a call that has ended, has been judged whole, and has left the gate."""
        if self.tool is None or self.end is None:
            return False
        if self.passage is None:
            return True
        return self.passage.has_passed and self.released_to == self.passage.buffer.length

    def rejoin_surrogates(self, text: str) -> str:
        """A server that thinks in UTF-16 may cut a character in two. Its first half waits."""
        units = (self.half_pair + text).encode("utf-16", "surrogatepass")
        text = units.decode("utf-16", "surrogatepass")
        if "\ud800" <= text[-1] <= "\udbff" and self.end is None:
            self.half_pair = text[-1]
            return text[:-1]
        self.half_pair = ""
        return text
