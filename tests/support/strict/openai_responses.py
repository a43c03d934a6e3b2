"""OpenAI's Responses, which remembers the ids that it gave out."""

from dataclasses import replace
from itertools import pairwise

from tests.support import vendors
from tests.support.server import json_reply
from tests.support.strict.api import (
    Api,
    Earlier,
    checks_origin,
    of_type,
    seal,
    unseal,
    vendor_reply,
)

_ID_PREFIXES = {"message": "msg", "function_call": "fc", "reasoning": "rs"}


@checks_origin
def previous_response_is_stored(sent):
    """Inferred from what the field means. That an aborted response is not stored is a guess, but
    naming one is wrong either way, since it holds the blocked text.
    """
    id = sent.body.get("previous_response_id")
    if id and not (id in sent.earlier and sent.earlier[id].stored):
        return f"Previous response with id '{id}' not found."


def calls_have_outputs(sent):
    """Only a bug report: tjardoo/openai-client pull 124."""
    if unanswered := _call_ids("function_call", sent) - _call_ids("function_call_output", sent):
        return f"No tool output found for function call {min(unanswered)}."


def outputs_have_calls(sent):
    """Only a bug report: continuedev/continue pull 11785."""
    if stray := _call_ids("function_call_output", sent) - _call_ids("function_call", sent):
        return f"No tool call found for function call output with call_id {min(stray)}."


def ids_are_unique(sent):
    """Only bug reports: MacPaw/OpenAI 432 and vercel/ai 13307."""
    ids = [item["id"] for item in _items(sent) if item.get("id")]
    if repeated := [id for id in ids if ids.count(id) > 1]:
        return f"Duplicate item found with id {repeated[0]}."


def ids_fit_their_type(sent):
    """Only a bug report, about calls: nodetool-ai/nodetool pull 4252."""
    for item in _items(sent):
        prefix = _ID_PREFIXES.get(item.get("type"), "")
        if item.get("id") and not item["id"].startswith(prefix):
            return f"Invalid id: '{item['id']}'. Expected an ID that begins with '{prefix}'."


def reasoning_has_its_following_item(sent):
    """A recording from OpenAI, where a message without an id did not count as that item.

    It and the reports of the next rule give no sign of `store: false`, so that is let through.
    """
    followers = dict(_pairs_given_out(sent))
    for item, after in pairwise([*_items(sent), {}]):
        if _stores(sent) and item.get("type") == "reasoning" and (id := item.get("id")):
            follower = after.get("id")
            if not follower or followers.get(id, follower) != follower:
                return f"Item '{id}' was provided without its required following item."


def items_have_their_reasoning(sent):
    """Only a bug report: continuedev/continue 11994."""
    ids = {item.get("id") for item in _items(sent)}
    for reasoning, follower in _pairs_given_out(sent):
        if _stores(sent) and follower in ids and reasoning not in ids:
            return f"Item '{follower}' was provided without its required 'reasoning' item."


@checks_origin
def reasoning_is_stored_or_encrypted(sent):
    """Only a bug report: NousResearch/hermes-agent pull 10217."""
    stored = [item["id"] for each in sent.earlier.values() if each.stored for item in each.output]
    for item in of_type("reasoning", _items(sent)):
        if item.get("id") and item["id"] not in stored and not item.get("encrypted_content"):
            return f"Item with id '{item['id']}' not found."


@checks_origin
def encrypted_content_is_genuine(sent):
    """Only bug reports, such as openai/codex 8119."""
    for item in of_type("reasoning", _items(sent)):
        if item.get("encrypted_content") and not unseal(item["encrypted_content"]):
            return "The encrypted content could not be verified."


def _stores(sent):
    return sent.body.get("store") is not False


def _items(sent):
    given = sent.body["input"]
    if isinstance(given, str):
        given = [{"role": "user", "content": given}]
    earlier = sent.earlier.get(sent.body.get("previous_response_id"))
    return earlier.history + earlier.output + given if earlier else given


def _call_ids(kind, sent):
    return {item["call_id"] for item in of_type(kind, _items(sent))}


def _pairs_given_out(sent):
    """The id of each reasoning item, with that of the item after it."""
    return [
        (item["id"], after["id"])
        for earlier in sent.earlier.values()
        for item, after in pairwise(earlier.output)
        if item["type"] == "reasoning"
    ]


class Responses(Api):
    vendor = vendors.VENDORS["responses"]

    def error_reply(self, refusal):
        status = 404 if refusal.rule == reasoning_is_stored_or_encrypted.__name__ else 400
        return json_reply(self.error(refusal.message), status)

    def signed(self, sent, blocks, id):
        return [replace(block, signature=seal(reply=id)) for block in blocks]

    def reply(self, sent, blocks, id):
        return vendor_reply(self.vendor, sent, blocks, id)

    def remembered(self, sent, blocks, id):
        return Earlier(_items(sent), self.vendor.whole(blocks, id)["output"], _stores(sent))


#: Recordings show that other vendors take ids of any form, and reasoning before an item with none.
COMPATIBLE = Responses(previous_response_is_stored, calls_have_outputs, outputs_have_calls)
OPENAI = Responses(
    *COMPATIBLE.rules,
    ids_are_unique,
    ids_fit_their_type,
    reasoning_has_its_following_item,
    items_have_their_reasoning,
    reasoning_is_stored_or_encrypted,
    encrypted_content_is_genuine,
)
