"""Google's Interactions. Little is published about what it refuses."""

from dataclasses import replace

from tests.support import wires
from tests.support.strict import gemini
from tests.support.strict.api import Api, Earlier, as_blocks, checks_origin, of_type, seal, unseal


@checks_origin
def previous_interaction_is_stored(sent):
    """Inferred from what the field means."""
    id = sent.body.get("previous_interaction_id")
    if id and not (id in sent.earlier and sent.earlier[id].stored):
        return f"Interaction {id} was not found."


@checks_origin
def thoughts_are_signed(sent):
    """Only a bug report: googleapis/js-genai 1735."""
    if any(not unseal(step.get("signature")) for step in of_type("thought", _steps(sent))):
        return "Request contains an invalid argument."


def calls_of_this_turn_are_signed(sent):
    """pydantic-ai. In allenhutchison/obsidian-gemini pull 1269 the thought before a call signs it.

    That earlier turns go unchecked is inferred from generateContent.
    """
    signed, unsigned_call = False, False
    for step in _steps(sent):
        signed = signed or bool(step.get("signature"))
        if step["type"] == "function_call" and not signed:
            unsigned_call = True
        elif step["type"] == "function_result":
            signed = False
        elif step["type"] == "user_input":
            signed, unsigned_call = False, False
    if unsigned_call:
        return "Function call is missing a thought signature."


@checks_origin
def calls_are_answered(sent):
    """Inferred from generateContent."""
    calls = sorted(step["id"] for step in of_type("function_call", _steps(sent)))
    answers = sorted(step["call_id"] for step in of_type("function_result", _steps(sent)))
    if calls != answers:
        return f"function calls {calls} have the results {answers}"


def ends_with_the_user(sent):
    """Inferred from generateContent."""
    if _steps(sent)[-1]["type"] == "model_output" and gemini.refuses_prefill(sent.body["model"]):
        return gemini.ENDS_WITH_MODEL


def _steps(sent):
    earlier = sent.earlier.get(sent.body.get("previous_interaction_id"))
    stored = earlier.history + earlier.output if earlier else []
    return stored + as_blocks(sent.body["input"])


class _Writer(wires.Interactions):
    def __init__(self, id):
        self.id = id

    def whole(self, blocks, reason):
        return super().whole(blocks, reason) | {"id": self.id}


class Interactions(Api):
    def error(self, message):
        return {"error": {"message": message, "code": "invalid_request"}}

    def signed(self, sent, blocks, id):
        if not wires.of_kind("reasoning", blocks):  # the signature comes even without a summary
            blocks = [wires.thought(), *blocks]
        return [replace(block, signature=seal(reply=id)) for block in blocks]

    def reply(self, sent, blocks, id):
        says = _Writer(id).says if self.is_streamed(sent) else _Writer(id).says_whole
        return says(*blocks)

    def remembered(self, sent, blocks, id):
        output = [_Writer(id).step(block, True) for block in blocks]
        return Earlier(_steps(sent), output, sent.body.get("store") is not False)


INTERACTIONS = Interactions(
    previous_interaction_is_stored,
    thoughts_are_signed,
    calls_of_this_turn_are_signed,
    calls_are_answered,
    ends_with_the_user,
)
