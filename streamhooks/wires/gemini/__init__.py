"""Google's generateContent, on the Gemini API and on Vertex AI."""

from streamhooks.wires.codec import Wire
from streamhooks.wires.framing import ServerSentEvents
from streamhooks.wires.gemini.decode import NAME, GeminiDecoder
from streamhooks.wires.gemini.encode import encode
from streamhooks.wires.gemini.history import GeminiHistory

WIRE = Wire(NAME, encode, ServerSentEvents, GeminiDecoder, history=GeminiHistory())
