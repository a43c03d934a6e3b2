"""Google's Interactions."""

from streamhooks.wires.codec import Wire
from streamhooks.wires.framing import ServerSentEvents
from streamhooks.wires.gemini_interactions.decode import NAME, InteractionsDecoder
from streamhooks.wires.gemini_interactions.encode import encode

WIRE = Wire(NAME, encode, ServerSentEvents, InteractionsDecoder)
