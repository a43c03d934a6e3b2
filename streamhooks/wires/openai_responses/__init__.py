"""OpenAI's Responses."""

from streamhooks.wires.codec import Wire
from streamhooks.wires.framing import ServerSentEvents
from streamhooks.wires.openai_responses.decode import NAME, ResponsesDecoder
from streamhooks.wires.openai_responses.encode import encode

WIRE = Wire(NAME, encode, ServerSentEvents, ResponsesDecoder)
