"""Ollama's own chat API."""

from streamhooks.wires.codec import Wire
from streamhooks.wires.framing import JsonLines
from streamhooks.wires.ollama.decode import NAME, OllamaDecoder
from streamhooks.wires.ollama.encode import encode

WIRE = Wire(NAME, encode, JsonLines, OllamaDecoder)
