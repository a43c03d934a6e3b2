"""OpenAI's Chat Completions, and the many servers that imitate it."""

from streamhooks.wires.codec import Wire
from streamhooks.wires.framing import ServerSentEvents
from streamhooks.wires.openai_chat.bans import with_bans
from streamhooks.wires.openai_chat.decode import NAME, ChatDecoder
from streamhooks.wires.openai_chat.encode import encode
from streamhooks.wires.openai_chat.history import ChatHistory

WIRE = Wire(NAME, encode, ServerSentEvents, ChatDecoder, history=ChatHistory(), with_bans=with_bans)
