"""Anthropic's Messages."""

from streamhooks.wires.anthropic.decode import NAME, MessagesDecoder
from streamhooks.wires.anthropic.encode import encode
from streamhooks.wires.anthropic.history import MessagesHistory
from streamhooks.wires.codec import Wire
from streamhooks.wires.framing import ServerSentEvents

WIRE = Wire(
    NAME,
    encode,
    ServerSentEvents,
    MessagesDecoder,
    {"anthropic-version": "2023-06-01"},
    MessagesHistory(),
)
