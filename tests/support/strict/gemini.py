"""Gemini's generateContent, as strict as on Vertex AI. Neighbouring contents are not joined."""

import re
from dataclasses import replace
from itertools import pairwise

from tests.support.strict.api import Api, checks_origin, seal, unseal
from tests.support.wires import WRITERS

PLACEHOLDER = "skip_thought_signature_validator"
ENDS_WITH_MODEL = "Requests ending with a model turn are not supported."


def version(model):
    major, minor = re.search(r"gemini-(\d+)(?:\.(\d+))?", model).groups("0")
    return int(major), int(minor)


def refuses_prefill(model):
    return version(model) >= (3, 6) or "3.5-flash-lite" in model


def ends_with_the_user(sent):
    """Only a bug report, which quotes Google's guide: Zoo-Code-Org/Zoo-Code 1052."""
    if sent.body["contents"][-1].get("role") == "model" and refuses_prefill(sent.path):
        return ENDS_WITH_MODEL


def nothing_follows_a_response(sent):
    """Only bug reports: deepnoodle-ai/dive pull 287, and agentgateway/agentgateway 2811.

    The first tried each shape. Text passes before the responses, or as a content of its own.
    """
    for content in sent.body["contents"]:
        for part, after in pairwise(content["parts"]):
            mixed = "functionResponse" in part and "functionResponse" not in after
            if mixed and refuses_prefill(sent.path):
                return ENDS_WITH_MODEL


def calls_follow_the_user(sent):
    """pydantic-ai, and google-gemini/gemini-cli 26486 for the error."""
    for before, content in pairwise([{"role": "model"}, *sent.body["contents"]]):
        if _parts("functionCall", content) and before.get("role") == "model":
            return (
                "Please ensure that function call turn comes immediately after a user turn "
                "or after a function response turn."
            )


def calls_are_answered_next(sent):
    """Only public reports of the error, which say that one content must hold all responses."""
    nothing = {"parts": []}
    for before, after in pairwise([nothing, *sent.body["contents"], nothing]):
        if len(_parts("functionCall", before)) != len(_parts("functionResponse", after)):
            return (
                "Please ensure that the number of function response parts is equal to "
                "the number of function call parts of the function call turn."
            )


def calls_of_this_turn_are_signed(sent):
    """Google's "Thought signatures": the first call of each step since the user last spoke."""
    if version(sent.path) < (3, 0):
        return None
    for content in reversed(sent.body["contents"]):
        if content.get("role") != "model" and _parts("text", content):
            return None
        calls = _parts("functionCall", content)
        if calls and not calls[0].get("thoughtSignature"):
            return "Function call is missing a thought_signature in functionCall parts."


@checks_origin
def signatures_are_genuine(sent):
    """pydantic-ai: a foreign signature is refused, and the documented placeholder is not."""
    for content in sent.body["contents"]:
        for part in _parts("thoughtSignature", content):
            if part["thoughtSignature"] != PLACEHOLDER and not unseal(part["thoughtSignature"]):
                return "Invalid thought signature."


def _parts(kind, content):
    return [part for part in content["parts"] if kind in part]


class Gemini(Api):
    writer = WRITERS["gemini"]

    def error(self, message):
        return {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}

    def is_streamed(self, sent):
        return ":streamGenerateContent" in sent.path

    def signed(self, sent, blocks, id):
        return [replace(block, signature=seal(reply=id)) for block in blocks]


GEMINI = Gemini(
    ends_with_the_user,
    nothing_follows_a_response,
    calls_follow_the_user,
    calls_are_answered_next,
    calls_of_this_turn_are_signed,
    signatures_are_genuine,
)
