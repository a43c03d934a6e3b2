"""Cohere's chat API, version 2."""

from streamhooks.wires.codec import Wire
from streamhooks.wires.cohere.decode import NAME, CohereDecoder
from streamhooks.wires.cohere.encode import encode
from streamhooks.wires.framing import ServerSentEvents

WIRE = Wire(NAME, encode, ServerSentEvents, CohereDecoder)
