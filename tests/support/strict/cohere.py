"""Cohere's chat, version 2. That calls and results pair up as at OpenAI is inferred."""

from tests.support.strict.api import Api, as_blocks
from tests.support.strict.openai_chat import PAIRING
from tests.support.wires import WRITERS


def messages_have_content(sent):
    """pydantic-ai. Public reports give the error, and show it for a block of empty text too."""
    for number, message in enumerate(sent.body["messages"]):
        blocks = [block for block in as_blocks(message.get("content")) if block.get("text") != ""]
        if message["role"] != "tool" and not (blocks or message.get("tool_calls")):
            return f"message at index {number}: must have non-empty content or tool calls."


class Cohere(Api):
    writer = WRITERS["cohere"]

    def error(self, message):
        return {"id": "error-1", "message": f"invalid request: {message}"}


COHERE = Cohere(messages_have_content, *PAIRING)
