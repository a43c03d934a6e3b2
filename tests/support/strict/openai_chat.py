"""Chat Completions, in the dialects of several servers.

A rule that begins "Misread" is stricter than the real server, which answers such a request but
not as it was meant: it starts a new reply where one was to be continued, or the other way round.
"""

import re
from itertools import pairwise, takewhile

from tests.support import vendors
from tests.support.strict.api import Api, checks_origin, vendor_reply


def calls_are_answered_next(sent):
    """Only reports of OpenAI's error, such as microsoft/promptflow pull 3130."""
    messages = sent.body["messages"]
    for number, message in enumerate(messages):
        results = takewhile(lambda after: after["role"] == "tool", messages[number + 1 :])
        if set(_call_ids(message)) - {result["tool_call_id"] for result in results}:
            return "An assistant message with 'tool_calls' must be followed by tool messages."


def results_answer_a_call(sent):
    """Only reports of OpenAI's error, such as simonw/llm 937."""
    calls = []
    for message in sent.body["messages"]:
        if message["role"] != "tool":
            calls = _call_ids(message)
        elif message["tool_call_id"] not in calls:
            return "Messages with role 'tool' must be a response to a message with 'tool_calls'."


def openai_has_no_prefill(sent):
    """Misread. OpenAI's SDK has no field that asks to continue a message."""
    fields = {*sent.body, *(key for message in sent.body["messages"] for key in message)}
    if _ends_with_assistant(sent) or fields & {"prefix", "partial", "continue_final_message"}:
        return "this API does not continue an assistant message"


def assistant_says_something(sent):
    """mistral-common's `validator.py`. pydantic-ai says the same of Mistral and of Cohere."""
    for message in sent.body["messages"]:
        is_empty = not (message.get("content") or message.get("tool_calls"))
        if message["role"] == "assistant" and is_empty:
            return "Assistant message must have non-empty content or tool calls."


def mistral_role_order(sent):
    """mistral-common's `validator.py`, which self-hosted models use.

    pydantic-ai found that api.mistral.ai now takes a user's message after a tool's.
    """
    refused = {("tool", "user"), ("tool", "system"), ("assistant", "system")}
    for before, role in pairwise(message["role"] for message in sent.body["messages"]):
        if (before, role) in refused:
            return f"Unexpected role '{role}' after role '{before}'"


@checks_origin
def mistral_call_ids(sent):
    """mistral-common's `validator.py`."""
    for message in sent.body["messages"]:
        for id in _call_ids(message):
            if not re.fullmatch("[a-zA-Z0-9]{9}", id):
                return f"Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9."


def prefix_marks_the_prefill(sent):
    """mistral-common's `validator.py` refuses both a missing flag and a misplaced one.

    DeepSeek's "Chat Prefix Completion" asks for the same. There, a missing flag may be misread.
    """
    return _misplaced_flag(sent, "prefix")


def partial_marks_the_prefill(sent):
    """Misread, as far as is known. Moonshot's "Partial Mode" puts the flag on the last message."""
    return _misplaced_flag(sent, "partial")


def deepseek_prefix_is_beta(sent):
    """DeepSeek's "Chat Prefix Completion". Public reports give the error."""
    if _last(sent).get("prefix") and not sent.path.startswith("/beta/"):
        return "prefix is only available when using beta api"


def deepseek_prefix_has_no_tools(sent):
    """Only public reports of the error, though many."""
    if _last(sent).get("prefix") and sent.body.get("tools"):
        return "Function call should not be used with prefix"


def deepseek_calls_keep_their_reasoning(sent):
    """DeepSeek's "Thinking Mode". pydantic-ai saw the 400 for the calls of the current turn."""
    turn = takewhile(lambda message: message["role"] != "user", reversed(sent.body["messages"]))
    if _thinks(sent) and any(map(_is_call_without_reasoning, turn)):
        return "The `reasoning_content` in the thinking mode must be passed back to the API."


def moonshot_calls_keep_their_reasoning(sent):
    """Only bug reports: continuedev/continue 11600 and anomalyco/opencode 25758."""
    if _thinks(sent) and any(map(_is_call_without_reasoning, sent.body["messages"])):
        return "thinking is enabled but reasoning_content is missing in assistant tool call message"


def continuing_adds_no_generation_prompt(sent):
    """vLLM's `check_generation_prompt`. The second field is true unless it is given."""
    if sent.body.get("continue_final_message") and sent.body.get("add_generation_prompt", True):
        return "Cannot set both `continue_final_message` and `add_generation_prompt` to True."


def vllm_flags_fit_the_last_message(sent):
    """Misread. transformers' `chat_template_utils.py` continues a last message of any role."""
    if _ends_with_assistant(sent):
        fits = sent.body.get("continue_final_message")
    else:
        fits = sent.body.get("add_generation_prompt", True)
    if not fits:
        return f"the flags for continuing do not fit a last message of role {_last(sent)['role']}"


def one_assistant_message_at_the_end(sent):
    """llama.cpp's server source. It continues a last assistant message without being asked."""
    if [message["role"] for message in sent.body["messages"][-2:]] == ["assistant"] * 2:
        return "Cannot have 2 or more assistant messages at the end of the list."


def template_roles_alternate(sent):
    """Gemma 3's template with tools, in vllm-project/vllm pull 17149, which counts neither calls
    nor results. vllm-project/vllm 6862 reports the error from one of Mistral's.
    """
    messages = sent.body["messages"]
    if messages[0]["role"] == "system":
        messages = messages[1:]
    counted = [each for each in messages if each["role"] != "tool" and not _call_ids(each)]
    for number, message in enumerate(counted):
        if (message["role"] == "user") != (number % 2 == 0):
            return "Conversation roles must alternate user/assistant/user/assistant/..."


def _last(sent):
    return sent.body["messages"][-1]


def _ends_with_assistant(sent):
    return _last(sent)["role"] == "assistant"


def _call_ids(message):
    return [call["id"] for call in message.get("tool_calls") or ()]


def _misplaced_flag(sent, flag):
    if any(message.get(flag) for message in sent.body["messages"][:-1]):
        return f"a message with {flag} True must be the last message"
    if bool(_last(sent).get(flag)) != _ends_with_assistant(sent):
        return f"Expected last role User or Tool (or Assistant with {flag} True)"
    return None


def _thinks(sent):
    return sent.body.get("thinking", {}).get("type") != "disabled"


def _is_call_without_reasoning(message):
    return bool(_call_ids(message)) and message.get("reasoning_content") is None


class _Vendor(vendors.Chat):
    def whole(self, blocks, id):
        """Reasoning has the same field as in a stream."""
        whole = super().whole(blocks, id)
        message = whole["choices"][0]["message"]
        message["reasoning_content"] = message.pop("reasoning") or None
        return whole


class Chat(Api):
    def reply(self, sent, blocks, id):
        return vendor_reply(_Vendor(), sent, blocks, id)


class Mistral(Chat):
    def error(self, message):
        details = {"type": "invalid_request_message_order", "param": None, "code": "3230"}
        return {"object": "error", "message": message, **details}


PAIRING = (calls_are_answered_next, results_answer_a_call)

COMPATIBLE = Chat(*PAIRING)
OPENAI = Chat(*PAIRING, openai_has_no_prefill)
MISTRAL = Mistral(
    *PAIRING,
    assistant_says_something,
    mistral_role_order,
    mistral_call_ids,
    prefix_marks_the_prefill,
)
DEEPSEEK = Chat(
    *PAIRING,
    prefix_marks_the_prefill,
    deepseek_prefix_is_beta,
    deepseek_prefix_has_no_tools,
    deepseek_calls_keep_their_reasoning,
)
MOONSHOT = Chat(*PAIRING, partial_marks_the_prefill, moonshot_calls_keep_their_reasoning)
VLLM = Chat(*PAIRING, continuing_adds_no_generation_prompt, vllm_flags_fit_the_last_message)
VLLM_WITH_GEMMA = Chat(*VLLM.rules, template_roles_alternate)
LLAMACPP = Chat(*PAIRING, one_assistant_message_at_the_end)
