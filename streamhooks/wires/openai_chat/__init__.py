"""OpenAI's Chat Completions, and the many servers that imitate it."""

from streamhooks.wires.codec import Wire
from streamhooks.wires.framing import ServerSentEvents
from streamhooks.wires.openai_chat.decode import NAME, ChatDecoder
from streamhooks.wires.openai_chat.encode import encode

WIRE = Wire(NAME, encode, ServerSentEvents, ChatDecoder)
