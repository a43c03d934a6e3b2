"""Amazon Bedrock's Converse."""

from streamhooks.wires.bedrock.decode import NAME, ConverseDecoder
from streamhooks.wires.bedrock.encode import encode
from streamhooks.wires.bedrock.event_stream import EventStream
from streamhooks.wires.bedrock.history import ConverseHistory
from streamhooks.wires.codec import Wire

WIRE = Wire(NAME, encode, EventStream, ConverseDecoder, history=ConverseHistory())
