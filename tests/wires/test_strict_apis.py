"""The strict fakes are neither lax nor too strict."""

import json

import pytest

from streamhooks import Client, ProviderError
from tests.support.recordings import RECORDINGS
from tests.support.shared import SHARED, needs_shared
from tests.support.strict import openai_chat as chat
from tests.support.strict import openai_responses as responses
from tests.support.strict import targets
from tests.support.strict.anthropic import ANTHROPIC, CODE_EXECUTION
from tests.support.strict.api import Earlier, Sent, seal
from tests.support.strict.bedrock import BEDROCK
from tests.support.strict.claude_thinking import BINDING_BETA, signature_for
from tests.support.strict.cohere import COHERE
from tests.support.strict.fake import Abandoned, Fake
from tests.support.strict.gemini import GEMINI, PLACEHOLDER
from tests.support.strict.gemini_interactions import INTERACTIONS
from tests.support.strict.ollama import OLLAMA
from tests.support.wires import text

TARGETS = [*targets.CHAT, *targets.RESPONSES, *targets.MESSAGES, *targets.OTHER_WIRES]

# Each is an API, one of its rules, a request that breaks that rule, and a near one that is valid.
CASES = []


def case(api, rule, bad, good):
    CASES.append(pytest.param(api, rule, bad, good, id=f"{type(api).__name__}-{rule}"))


def said(role, *content, **fields):
    blocks = [{"type": "text", "text": c} if isinstance(c, str) else c for c in content]
    return {"role": role, "content": blocks, **fields}


def user(*content):
    return said("user", *content)


def assistant(*content, **fields):
    return said("assistant", *content, **fields)


HI, SURE, NOTE = user("Hi"), assistant("Sure"), said("system", "Be exact")


# Anthropic

OLD = "claude-haiku-4-5"
USE = {"type": "tool_use", "id": "c1", "name": "f", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "c1", "content": "42"}
SEARCH = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": []}
FROM_CODE = assistant(USE | {"caller": {"type": CODE_EXECUTION, "tool_id": "s1"}})
MARK = {"cache_control": {"type": "ephemeral"}}
MARKED = {"type": "text", "text": "Hi", **MARK}
DROP = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}


def claude(*messages, model="claude-opus-5-5", beta="", **fields):
    body = {"model": model, "messages": list(messages), **fields}
    return Sent(body, headers={"anthropic-beta": beta})


def thinking_after(*messages, so_far=()):
    signature = signature_for(claude(*messages), so_far, "Hm")
    return {"type": "thinking", "thinking": "Hm", "signature": signature}


THOUGHT = thinking_after(HI)
FIRST = [HI, assistant(THOUGHT, "Sure"), HI]
SECOND = [*FIRST, assistant(thinking_after(*FIRST), "Sure"), HI]
THIRD = [*SECOND, assistant(thinking_after(*SECOND), "Sure"), HI]
EDITED = [user("Hi", "Mind it"), *FIRST[1:]]


def without_thinking(messages, *numbers):
    return [SURE if number in numbers else each for number, each in enumerate(messages)]


for rule, bad, good in [
    ("messages_have_content", claude(HI, assistant(), HI), claude(HI, assistant(), model=OLD)),
    ("text_is_not_blank", claude(HI, assistant("\n"), HI), claude(HI, assistant("a\n"), HI)),
    (
        "calls_are_answered_next",
        claude(HI, assistant(USE), HI),
        claude(HI, assistant(USE), user(RESULT), HI),
    ),
    ("calls_are_answered_next", claude(user(RESULT)), claude(HI, HI)),
    (
        "results_come_first",
        claude(HI, assistant(USE), user("Hi", RESULT)),
        claude(HI, assistant(USE), user(RESULT, "Hi")),
    ),
    (
        "programmatic_results_stand_alone",
        claude(HI, FROM_CODE, user(RESULT), HI, container="c"),
        claude(HI, FROM_CODE, user(RESULT), NOTE, container="c"),
    ),
    (
        "programmatic_results_name_the_container",
        claude(HI, FROM_CODE, user(RESULT)),
        claude(HI, FROM_CODE, user(RESULT), SURE, HI),
    ),
    (
        "server_calls_end_before_the_user_speaks",
        claude(HI, assistant(SEARCH), HI),
        claude(HI, assistant(SEARCH, FOUND), HI),
    ),
    (
        "model_takes_system_messages",
        claude(HI, NOTE, model="claude-opus-4-7"),
        claude(HI, NOTE, model="claude-opus-4-8"),
    ),
    ("system_follows_a_user_turn", claude(NOTE, SURE, HI), claude(HI, NOTE, NOTE)),
    (
        "system_follows_a_user_turn",
        claude(HI, SURE, NOTE),
        claude(HI, assistant(SEARCH, FOUND), NOTE),
    ),
    ("system_precedes_an_assistant_turn", claude(HI, NOTE, HI), claude(HI, NOTE, SURE, HI)),
    ("model_takes_prefill", claude(HI, SURE), claude(HI, assistant(SEARCH))),
    (
        "no_prefill_while_thinking",
        claude(HI, SURE, model=OLD, thinking={"type": "enabled"}),
        claude(HI, SURE, model="claude-sonnet-4-20250514"),
    ),
    (
        "prefill_does_not_end_in_space",
        claude(HI, assistant("It is "), model=OLD),
        claude(HI, assistant("It is"), model=OLD),
    ),
    (
        "at_most_four_cache_marks",
        claude(user(*[MARKED] * 4), **MARK),
        claude(user(*[MARKED] * 4)),
    ),
    (
        "thinking_has_no_cache_mark",
        claude(HI, assistant(THOUGHT | MARK, "Sure"), HI),
        claude(user(MARKED), *FIRST[1:]),
    ),
    (
        "binding_control_has_its_beta",
        claude(HI, thinking=DROP),
        claude(HI, thinking=DROP, beta=f"other, {BINDING_BETA}"),
    ),
    (
        "thinking_is_unchanged",
        claude(HI, assistant(THOUGHT | {"thinking": "H"}, "Sure"), HI),
        claude(*THIRD),
    ),
    (
        "thinking_is_unchanged",
        claude(HI, assistant(THOUGHT | {"signature": ""}, "Sure"), HI),
        claude({"role": "user", "content": "Hi"}, *FIRST[1:]),
    ),
    (
        "neighbouring_thinking_was_written_together",
        claude(HI, assistant(THOUGHT, THOUGHT), HI),
        claude(HI, assistant(THOUGHT, thinking_after(HI, so_far=[THOUGHT])), HI),
    ),
    ("thinking_keeps_its_prefix", claude(*EDITED), claude(*EDITED, model="claude-opus-5")),
    (
        "thinking_keeps_its_prefix",
        claude(*EDITED, beta=BINDING_BETA),
        claude(*EDITED, beta=BINDING_BETA, thinking=DROP),
    ),
    ("thinking_keeps_its_prefix", claude(*FIRST, system="New"), claude(*FIRST, max_tokens=9)),
    (
        "thinking_keeps_its_prefix",
        claude(*FIRST, tools=[{"name": "f"}]),
        claude(*without_thinking(FIRST, 1), tools=[{"name": "f"}]),
    ),
    (
        "thinking_keeps_its_prefix",
        claude(*without_thinking(THIRD, 3)),
        claude(*without_thinking(THIRD, 1, 5)),
    ),
]:
    case(ANTHROPIC, rule, bad, good)


# Bedrock

TOOL_USE = assistant({"toolUse": {"toolUseId": "c1", "name": "f", "input": {}}})
TOOL_RESULT = {"toolResult": {"toolUseId": "c1", "content": [{"text": "42"}]}}
FAILED = {"toolResult": TOOL_RESULT["toolResult"] | {"status": "error"}}
ASK, TELL = user({"text": "Hi"}), assistant({"text": "Sure"})
CLAUDE = "us.anthropic.claude-opus-5-5"


def converse(model, *messages, tools=True, **native):
    body = {"messages": list(messages), "additionalModelRequestFields": native}
    return Sent(body | ({"toolConfig": {}} if tools else {}), f"/model/{model}/converse")


def reasoned(*signatures):
    blocks = [{"reasoningText": {"text": "Hm", "signature": each}} for each in signatures]
    return assistant(*({"reasoningContent": block} for block in blocks))


SIGNED = THOUGHT["signature"]
for rule, bad, good in [
    ("starts_with_the_user", converse("amazon.nova", TELL, ASK), converse(CLAUDE, TELL, ASK)),
    ("text_is_not_blank", converse("m", user({"text": " "})), converse("m", ASK, ASK)),
    (
        "calls_are_answered_next",
        converse("m", ASK, TOOL_USE, ASK),
        converse("m", ASK, TOOL_USE, user(TOOL_RESULT), ASK),
    ),
    (
        "tool_blocks_have_a_tool_config",
        converse("m", ASK, TOOL_USE, user(TOOL_RESULT), tools=False),
        converse("m", ASK, tools=False),
    ),
    (
        "results_stand_alone",
        converse("meta.llama4", ASK, TOOL_USE, user(TOOL_RESULT), ASK),
        converse("meta.llama4", ASK, TOOL_USE, user(TOOL_RESULT), TELL, ASK),
    ),
    (
        "results_stand_alone",
        converse("mistral.pixtral-large", ASK, TOOL_USE, user(TOOL_RESULT), ASK),
        converse("mistral.mistral-large-3", ASK, TOOL_USE, user(TOOL_RESULT), ASK),
    ),
    (
        "writer_takes_no_status",
        converse("writer.palmyra", ASK, TOOL_USE, user(FAILED)),
        converse("meta.llama4", ASK, TOOL_USE, user(FAILED)),
    ),
    (
        "results_come_first",
        converse(CLAUDE, ASK, TOOL_USE, ASK, user(TOOL_RESULT)),
        converse(CLAUDE, ASK, TOOL_USE, user(TOOL_RESULT), ASK),
    ),
    ("model_takes_prefill", converse(CLAUDE, ASK, TELL), converse(OLD, ASK, TELL)),
    (
        "no_prefill_while_thinking",
        converse(OLD, ASK, TELL, thinking={"type": "enabled"}),
        converse(OLD, ASK, thinking={"type": "enabled"}),
    ),
    (
        "prefill_does_not_end_in_space",
        converse(OLD, ASK, assistant({"text": "It is "})),
        converse(OLD, ASK, assistant({"text": "It is "}), ASK),
    ),
    (
        "binding_control_has_its_beta",
        converse(CLAUDE, ASK, thinking=DROP),
        converse(CLAUDE, ASK, thinking=DROP, anthropic_beta=[BINDING_BETA]),
    ),
    (
        "thinking_is_unchanged",
        converse(CLAUDE, ASK, reasoned("forged"), ASK),
        converse(CLAUDE, ASK, reasoned(SIGNED), ASK),
    ),
    (
        "neighbouring_thinking_was_written_together",
        converse(OLD, ASK, reasoned(SIGNED, SIGNED), ASK),
        converse(OLD, ASK, reasoned(SIGNED), TELL, reasoned(SIGNED), ASK),
    ),
    (
        "thinking_keeps_its_prefix",
        converse(CLAUDE, ASK, ASK, reasoned(SIGNED), ASK),
        converse(OLD, ASK, ASK, reasoned(SIGNED), ASK),
    ),
]:
    case(BEDROCK, rule, bad, good)


# Gemini

WORDS, RESPONSE = {"text": "Hi"}, {"functionResponse": {"name": "f", "response": {}}}
UNSIGNED = {"functionCall": {"name": "f"}}
CALL = UNSIGNED | {"thoughtSignature": PLACEHOLDER}


def by_user(*parts):
    return {"role": "user", "parts": list(parts)}


def by_model(*parts):
    return {"role": "model", "parts": list(parts)}


def gemini(*contents, model="gemini-3.6-flash"):
    return Sent({"contents": [by_user(WORDS), *contents]}, f"/models/{model}:generateContent")


for rule, bad, good in [
    (
        "ends_with_the_user",
        gemini(by_model(WORDS)),
        gemini(by_model(WORDS), model="gemini-3.5-flash"),
    ),
    (
        "nothing_follows_a_response",
        gemini(by_model(CALL), by_user(RESPONSE, WORDS)),
        gemini(by_model(CALL), by_user(RESPONSE), by_user(WORDS)),
    ),
    (
        "calls_follow_the_user",
        gemini(by_model(WORDS), by_model(CALL), by_user(RESPONSE)),
        gemini(by_model(WORDS, CALL), by_user(RESPONSE)),
    ),
    (
        "calls_are_answered_next",
        gemini(by_model(CALL, UNSIGNED), by_user(RESPONSE), by_user(RESPONSE)),
        gemini(by_model(CALL, UNSIGNED), by_user(RESPONSE, RESPONSE)),
    ),
    (
        "calls_of_this_turn_are_signed",
        gemini(by_model(UNSIGNED), by_user(RESPONSE)),
        gemini(by_model(UNSIGNED), by_user(RESPONSE), by_user(WORDS)),
    ),
    (
        "signatures_are_genuine",
        gemini(by_model(CALL | {"thoughtSignature": "forged"}), by_user(RESPONSE)),
        gemini(by_model(CALL | {"thoughtSignature": seal(reply="r1")}), by_user(RESPONSE)),
    ),
]:
    case(GEMINI, rule, bad, good)


# Interactions

INPUT, OUTPUT = {"type": "user_input"}, {"type": "model_output"}
THOUGHT_STEP = {"type": "thought", "signature": seal(reply="r1")}
CALL_STEP = {"type": "function_call", "id": "c1"}
RESULT_STEP = {"type": "function_result", "call_id": "c1"}


def interaction(*steps, previous=None):
    body = {"model": "gemini-3.8-flash", "input": list(steps), "previous_interaction_id": previous}
    return Sent(body, earlier={"r1": Earlier([INPUT], [THOUGHT_STEP, CALL_STEP])})


for rule, bad, good in [
    (
        "previous_interaction_is_stored",
        interaction(RESULT_STEP, previous="r2"),
        interaction(RESULT_STEP, previous="r1"),
    ),
    (
        "thoughts_are_signed",
        interaction(INPUT, {"type": "thought"}, OUTPUT, INPUT),
        interaction(INPUT, THOUGHT_STEP, OUTPUT, INPUT),
    ),
    (
        "calls_of_this_turn_are_signed",
        interaction(INPUT, CALL_STEP, RESULT_STEP),
        interaction(INPUT, CALL_STEP | {"signature": PLACEHOLDER}, RESULT_STEP),
    ),
    (
        "calls_are_answered",
        interaction(INPUT, previous="r1"),
        interaction(RESULT_STEP, INPUT, previous="r1"),
    ),
    ("ends_with_the_user", interaction(INPUT, OUTPUT), interaction(INPUT, OUTPUT, INPUT)),
]:
    case(INTERACTIONS, rule, bad, good)


# Chat Completions, and the two wires of its shape


def completion(*messages, path="/v1/chat/completions", **fields):
    return Sent({"messages": list(messages), **fields}, path)


def tool_round(id="call00001", **fields):
    call = assistant(tool_calls=[{"id": id}], **fields)
    return [call, {"role": "tool", "tool_call_id": id, "content": "42"}]


def ollama_call(arguments):
    return {"role": "assistant", "tool_calls": [{"function": {"arguments": arguments}}]}


CALLS, ANSWER = tool_round()
PREFIX, PARTIAL = SURE | {"prefix": True}, SURE | {"partial": True}
BETA = "/beta/chat/completions"
CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}

for api in (chat.OPENAI, COHERE):
    answered = completion(HI, CALLS, ANSWER, HI)
    case(api, "calls_are_answered_next", completion(HI, CALLS, HI, ANSWER), answered)
    case(api, "results_answer_a_call", completion(HI, SURE, ANSWER), answered)

for api, rule, bad, good in [
    (chat.OPENAI, "openai_has_no_prefill", completion(HI, SURE), completion(HI, SURE, HI)),
    (chat.OPENAI, "openai_has_no_prefill", completion(HI, PREFIX, HI), completion(HI, NOTE, HI)),
    (
        chat.MISTRAL,
        "assistant_says_something",
        completion(HI, assistant(), HI),
        completion(HI, CALLS, ANSWER),
    ),
    (
        chat.MISTRAL,
        "mistral_role_order",
        completion(HI, CALLS, ANSWER, HI),
        completion(HI, CALLS, ANSWER, SURE, HI),
    ),
    (
        chat.MISTRAL,
        "mistral_call_ids",
        completion(HI, *tool_round("call_0001")),
        completion(HI, *tool_round("abcDEF123")),
    ),
    (chat.MISTRAL, "prefix_marks_the_prefill", completion(HI, SURE), completion(HI, PREFIX)),
    (
        chat.MISTRAL,
        "prefix_marks_the_prefill",
        completion(HI, PREFIX, HI),
        completion(HI, SURE, HI),
    ),
    (chat.MOONSHOT, "partial_marks_the_prefill", completion(HI, PREFIX), completion(HI, PARTIAL)),
    (
        chat.DEEPSEEK,
        "deepseek_prefix_is_beta",
        completion(HI, PREFIX),
        completion(HI, PREFIX, path=BETA),
    ),
    (
        chat.DEEPSEEK,
        "deepseek_prefix_has_no_tools",
        completion(HI, PREFIX, path=BETA, tools=[{}]),
        completion(HI, path=BETA, tools=[{}]),
    ),
    (
        chat.DEEPSEEK,
        "deepseek_calls_keep_their_reasoning",
        completion(HI, CALLS, ANSWER),
        completion(HI, *tool_round(reasoning_content="Hm")),
    ),
    (
        chat.MOONSHOT,
        "moonshot_calls_keep_their_reasoning",
        completion(HI, CALLS, ANSWER, HI),
        completion(HI, CALLS, ANSWER, HI, thinking={"type": "disabled"}),
    ),
    (
        chat.VLLM,
        "continuing_adds_no_generation_prompt",
        completion(HI, SURE, continue_final_message=True),
        completion(HI, SURE, **CONTINUE),
    ),
    (chat.VLLM, "vllm_flags_fit_the_last_message", completion(HI, **CONTINUE), completion(HI)),
    (chat.VLLM, "vllm_flags_fit_the_last_message", completion(HI, SURE), completion(HI, HI)),
    (
        chat.LLAMACPP,
        "one_assistant_message_at_the_end",
        completion(HI, SURE, SURE),
        completion(HI, SURE),
    ),
    (
        chat.VLLM_WITH_GEMMA,
        "template_roles_alternate",
        completion(HI, CALLS, ANSWER, HI),
        completion(NOTE, HI, CALLS, ANSWER, SURE, HI),
    ),
    (COHERE, "messages_have_content", completion(HI, assistant(""), HI), completion(HI, SURE, HI)),
    (OLLAMA, "content_is_a_string", completion(HI), completion({"role": "user", "content": "Hi"})),
    (OLLAMA, "arguments_are_an_object", completion(ollama_call("{}")), completion(ollama_call({}))),
    (
        OLLAMA,
        "images_are_bare_base64",
        completion({"role": "user", "images": ["data:image/png;base64,AAAA"]}),
        completion({"role": "user", "images": ["AAAA"]}),
    ),
]:
    case(api, rule, bad, good)


# Responses

REASONING = {"type": "reasoning", "id": "rs_1"}
MESSAGE = {"type": "message", "id": "msg_1", "role": "assistant"}
FUNCTION = {"type": "function_call", "call_id": "c1"}
FUNCTION_OUTPUT = {"type": "function_call_output", "call_id": "c1"}


def response(*items, stored=True, **fields):
    earlier = {"r1": Earlier([HI], [REASONING, MESSAGE], stored)}
    return Sent({"input": list(items), **fields}, earlier=earlier)


for rule, bad, good in [
    (
        "previous_response_is_stored",
        response(HI, previous_response_id="r1", stored=False),
        response(HI, previous_response_id="r1"),
    ),
    ("calls_have_outputs", response(FUNCTION, HI), response(FUNCTION, FUNCTION_OUTPUT, HI)),
    ("outputs_have_calls", response(HI, FUNCTION_OUTPUT), response(FUNCTION, FUNCTION_OUTPUT)),
    (
        "ids_are_unique",
        response(REASONING, MESSAGE, HI, previous_response_id="r1"),
        response(REASONING, MESSAGE, HI),
    ),
    (
        "ids_fit_their_type",
        response(FUNCTION | {"id": "c1"}, FUNCTION_OUTPUT),
        response(FUNCTION | {"id": "fc_1"}, FUNCTION_OUTPUT),
    ),
    (
        "reasoning_has_its_following_item",
        response(REASONING, MESSAGE | {"id": "msg_2"}, HI),
        response(MESSAGE | {"id": "msg_2"}, HI),
    ),
    ("items_have_their_reasoning", response(HI, MESSAGE, HI), response(HI, SURE, HI)),
    (
        "reasoning_is_stored_or_encrypted",
        response(REASONING, MESSAGE, HI, stored=False),
        response(REASONING | {"encrypted_content": seal(reply="r1")}, MESSAGE, HI, stored=False),
    ),
    (
        "encrypted_content_is_genuine",
        response(REASONING | {"encrypted_content": "forged"}, MESSAGE, HI),
        response(REASONING | {"encrypted_content": seal(reply="r1")}, MESSAGE, HI),
    ),
]:
    case(responses.OPENAI, rule, bad, good)


@pytest.mark.parametrize(("api", "rule", "bad", "good"), CASES)
def test_a_rule_refuses_a_bad_request_and_not_a_near_one(api, rule, bad, good):
    assert api.refusal(bad).rule == rule
    assert api.refusal(good) is None


def test_every_rule_has_a_case_and_a_source():
    tried = [case.values[:2] for case in CASES]
    tested = {rule for api, name in tried for rule in api.rules if rule.__name__ == name}
    rules = {rule for target in TARGETS for rule in target.api.rules}
    assert rules == tested
    assert all(rule.__doc__ for rule in rules)


BY_VENDOR = {
    ("openai-chat", "openai"): chat.OPENAI,
    ("openai-chat", "mistral"): chat.MISTRAL,
    ("openai-chat", "deepseek"): chat.DEEPSEEK,
    ("openai-chat", "llamacpp"): chat.LLAMACPP,
    ("openai-responses", "openai"): responses.OPENAI,
    ("openai-responses", "chatgpt"): responses.OPENAI,
}
BY_WIRE = {
    "openai-chat": chat.COMPATIBLE,
    "openai-responses": responses.COMPATIBLE,
    "anthropic": ANTHROPIC,
    "gemini": GEMINI,
    "gemini-interactions": INTERACTIONS,
    "ollama": OLLAMA,
    "cohere": COHERE,
    "bedrock": BEDROCK,
}
ACCEPTED = [
    recording
    for recording in RECORDINGS
    if recording.case["status"] == 200 and (recording.folder / "request.json").exists()
]


@needs_shared
@pytest.mark.parametrize("recording", ACCEPTED, ids=str)
def test_what_a_real_server_accepted_is_accepted(recording):
    wire, vendor = recording.case["wire"], recording.case["vendor"]
    body = json.loads((recording.folder / "request.json").read_text())
    # Gemini's model is in the path, which was not recorded. Where no reply names it, be strictest.
    model = recording.case["expected"]["model"] or ("gemini-3.8-flash" if wire == "gemini" else "")
    sent = Sent(body, f"/{model}")
    rules = BY_VENDOR.get((wire, vendor), BY_WIRE[wire]).rules
    broken = [rule.__name__ for rule in rules if not hasattr(rule, "checks_origin") and rule(sent)]
    assert broken == []


@needs_shared
def test_the_history_that_openai_refused_is_refused():
    folder = SHARED / "streams/openai-responses/openai-http-400-orphan-reasoning"
    sent = Sent(json.loads((folder / "request.json").read_text()))
    assert responses.OPENAI.refusal(sent).rule == "reasoning_has_its_following_item"


@pytest.mark.parametrize("target", TARGETS, ids=str)
async def test_a_refusal_reaches_the_client_as_the_vendors_error(server, target):
    def refuses_all(sent):
        return "Not this history."

    fake = Fake(type(target.api)(refuses_all))
    name = f"{target.provider}:{target.model}"
    async with Client(name, base_url=server.play(fake).url, api_key="test-key") as client:
        with pytest.raises(ProviderError, match="Not this history") as raised:
            await client.run("Hi")
    assert (raised.value.status, len(fake.refusals)) == (400, 1)


async def test_only_a_finished_response_can_be_continued(server):
    fake = Fake(responses.OPENAI).will_say(Abandoned([text("a")]), [text("b")], [text("c")])
    async with Client("openai-responses:m", base_url=server.play(fake).url) as client:
        await client.run("Hi")
        await client.run("Hi")
        assert (await client.run("Hi", extra={"previous_response_id": "r2"})).text == "c"
        with pytest.raises(ProviderError, match="'r1' not found"):
            await client.run("Hi", extra={"previous_response_id": "r1"})
