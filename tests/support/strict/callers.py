"""Callers of the proxy, one for each API. Each sends back just what the vendor's SDK gave it."""

import copy
import json

import anthropic
import openai

from tests.support.strict.anthropic import CODE_EXECUTION
from tests.support.strict.api import as_blocks, of_type
from tests.support.strict.conversations import (
    ANSWERS,
    IMAGE,
    PREFILL,
    SYSTEM,
    SYSTEM_MESSAGE,
    TOOL,
)

_SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}}
_IMAGE_URL = f"data:image/png;base64,{IMAGE}"
_MARK = {"cache_control": {"type": "ephemeral"}}


def _answer(arguments):
    answer = ANSWERS[arguments["query"]]
    return "It failed." if answer is None else answer


def _only(fields, *keys):
    return {key: fields[key] for key in keys if fields.get(key) is not None}


class Caller:
    """Use `begin` for each turn, and then `send(body())` for each of its steps."""

    def __init__(self, sdk, target, conversation):
        self.sdk = sdk
        self.target = target
        self.conversation = conversation
        self.stream = conversation.streams
        self.history = []
        self.fields = {"model": target.model, **target.fields, **conversation.fields(target)}
        self.prefill = ""

    @staticmethod
    def connect(url):
        return openai.OpenAI(base_url=f"{url}/v1", api_key="callers-key", max_retries=0)

    def begin(self, turn, question):
        content = [self.image, self.text(question)] if turn.image else question
        self.history.append({"role": "user", "content": content})
        if turn.system_message:
            self.history.append({"role": "system", "content": SYSTEM_MESSAGE})
        self.prefill = PREFILL if turn.prefill else ""

    def text(self, text):
        return {"type": "text", "text": text}

    def body(self):
        messages = copy.deepcopy(self.history)
        if self.conversation.cache_marks:
            # As agents do, it moves the mark to the newest block with each request.
            newest = next(each for each in reversed(messages) if each["role"] in ("user", "tool"))
            *blocks, last = as_blocks(newest["content"]) or [self.text("Nothing.")]
            newest["content"] = [*blocks, last | _MARK]
        if not self.prefill:
            return self.fields | {"messages": messages}
        flags = self.target.prefill
        messages.append({"role": "assistant", "content": self.prefill, **flags.in_message})
        return self.fields | flags.in_body | {"messages": messages}

    def final(self, resource, getter, body, *required):
        """The reply. Fields that the SDK does not require go round its own checks."""
        arguments = {**_only(body, *required), "extra_body": body}
        if not self.stream:
            return resource.create(**arguments).to_dict(warnings=False)
        with resource.stream(**arguments) as stream:
            return getattr(stream, getter)().to_dict(warnings=False)


class ChatCaller(Caller):
    image = {"type": "image_url", "image_url": {"url": _IMAGE_URL}}

    def __init__(self, *arguments):
        super().__init__(*arguments)
        if self.conversation.system:
            self.history.append({"role": "system", "content": SYSTEM})
        if self.conversation.tools:
            function = {"name": TOOL, "parameters": _SCHEMA}
            self.fields["tools"] = [{"type": "function", "function": function}]

    def send(self, body):
        reply = self.final(
            self.sdk.chat.completions, "get_final_completion", body, "model", "messages"
        )
        said = reply["choices"][0]["message"]
        message = _only(said, "role", "reasoning_content")
        message["content"] = self.prefill + (said.get("content") or "") or None
        self.prefill = ""
        self.history.append(message)
        for call in said.get("tool_calls") or ():
            function = _only(call["function"], "name", "arguments")
            sent_back = {"id": call["id"], "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(sent_back)
            answer = _answer(json.loads(function["arguments"]))
            self.history.append({"role": "tool", "tool_call_id": call["id"], "content": answer})


class ResponsesCaller(Caller):
    image = {"type": "input_image", "image_url": _IMAGE_URL, "detail": "auto"}

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.fields["include"] = ["reasoning.encrypted_content"]
        if self.conversation.system:
            self.fields["instructions"] = SYSTEM
        if self.conversation.tools:
            self.fields["tools"] = [{"type": "function", "name": TOOL, "parameters": _SCHEMA}]

    def text(self, text):
        return {"type": "input_text", "text": text}

    def body(self):
        return self.fields | {"input": list(self.history)}

    def send(self, body):
        reply = self.final(self.sdk.responses, "get_final_response", body, "model", "input")
        if self.target.chained:
            self.fields["previous_response_id"] = reply["id"]
            self.history = []
        else:
            self.history += reply["output"]
        for call in of_type("function_call", reply["output"]):
            output = {"call_id": call["call_id"], "output": _answer(json.loads(call["arguments"]))}
            self.history.append({"type": "function_call_output", **output})


class MessagesCaller(Caller):
    image = {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": IMAGE},
    }

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.fields["max_tokens"] = 2048
        if self.conversation.system:
            marked = self.conversation.cache_marks
            self.fields["system"] = [self.text(SYSTEM) | _MARK] if marked else SYSTEM
        tool = {"name": TOOL, "input_schema": _SCHEMA}
        if self.target.programmatic_calls:
            self.fields["tools"] = [
                {"type": CODE_EXECUTION, "name": "code_execution"},
                tool | {"allowed_callers": ["direct", CODE_EXECUTION]},
            ]
        elif self.conversation.tools:
            self.fields["tools"] = [tool]

    @staticmethod
    def connect(url):
        return anthropic.Anthropic(base_url=url, api_key="callers-key", max_retries=0)

    def send(self, body):
        reply = self.final(
            self.sdk.messages, "get_final_message", body, "model", "messages", "max_tokens"
        )
        if reply.get("container"):
            self.fields["container"] = reply["container"]["id"]
        content = [_only(block, *block) for block in reply["content"]]
        if self.prefill:
            rest = content.pop(0)["text"] if content[0]["type"] == "text" else ""
            content.insert(0, self.text(self.prefill + rest))
            self.prefill = ""
        self.history.append({"role": "assistant", "content": content})
        results = [
            {"type": "tool_result", "tool_use_id": call["id"], "content": _answer(call["input"])}
            for call in of_type("tool_use", content)
        ]
        if results:
            self.history.append({"role": "user", "content": results})
