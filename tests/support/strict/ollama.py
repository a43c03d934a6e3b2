"""Ollama's chat. No rule about the order of messages was found, only about their types."""

from tests.support.strict.api import Api
from tests.support.wires import WRITERS


def content_is_a_string(sent):
    """Only a bug report: ollama/ollama 6451."""
    if any(isinstance(message.get("content"), list) for message in sent.body["messages"]):
        return "json: cannot unmarshal array into ChatRequest.messages.content of type string"


def arguments_are_an_object(sent):
    """Only a bug report: aliasrobotics/cai 76."""
    for message in sent.body["messages"]:
        for call in message.get("tool_calls") or ():
            if isinstance(call["function"]["arguments"], str):
                return "json: cannot unmarshal string into tool_calls.function.arguments"


def images_are_bare_base64(sent):
    """Only a bug report: ollama/ollama-js 68."""
    for message in sent.body["messages"]:
        if any(":" in image for image in message.get("images") or ()):
            return "illegal base64 data"


class Ollama(Api):
    writer = WRITERS["ollama"]

    def error(self, message):
        return {"error": message}

    def is_streamed(self, sent):
        return sent.body.get("stream", True)


OLLAMA = Ollama(content_is_a_string, arguments_are_an_object, images_are_bare_base64)
