import json
import subprocess
import sys

import httpx
import pytest

from streamhooks import Client, Message, ReasoningPart, Tool, ToolCall, ToolResult
from streamhooks.client.plugin_setup import WithDefaults
from streamhooks.proxy import Proxy
from streamhooks.testing import ScriptedModel, tool_input
from streamhooks_pii import Pii
from streamhooks_secrets import Secrets
from streamhooks_secrets.placeholders import PLACEHOLDER, Digests
from tests.plugins.test_secrets import BEGIN, BODY, END, KEY
from tests.relay.test_relay import front, streamed_or_not, vendor  # noqa: F401
from tests.support.proxies import serving
from tests.support.server import json_reply
from tests.support.vendors import VENDORS
from tests.support.wires import call, text

MASK = Secrets(mask=True)
OTHER_KEY = "gh" + "p_" + "Zy9" * 12
PEM = [BEGIN, *BODY, END]


def placeholder(value, kind="github"):
    return next(Digests().candidates(kind, value))


HIDDEN = placeholder(KEY)


def patch(*lines):
    return "\n".join(["*** Begin Patch", "*** Update File: .env", "@@", *lines, "*** End Patch"])


def script(*lines, then=""):
    return f"await tools.apply_patch({json.dumps(patch(*lines))});{then}"


def having_read(content):
    return [
        Message(role="user", content="Edit it."),
        Message(role="assistant", content=ToolCall(id="r", name="read")),
        Message(role="tool", content=ToolResult(call_id="r", output=content)),
    ]


async def sent(history, plugin=MASK, **settings):
    model = ScriptedModel("Ok")
    await Client(model, plugins=[plugin]).run(history, **settings)
    return model.requests[0]


async def given(name, arguments, *, read=f"TOKEN={KEY}\n", plugin=MASK):
    """The arguments that the tool gets, or else what the model is told."""
    got = []

    def handler(**arguments):
        got.append(arguments)
        return "done"

    tool = Tool(name=name, handler=handler, parameters={"type": "object"})
    model = ScriptedModel(tool_input(name, arguments), "Ok")
    result = await Client(model, plugins=[plugin]).run(having_read(read), tools=[tool])
    assert KEY not in repr(model.requests) + repr(result.findings)
    return got[0] if got else model.requests[1].messages[-1].tool_results[0].text


async def test_every_part_of_a_request_is_masked_but_signed_reasoning():
    signed = ReasoningPart(text=OTHER_KEY, signature="sig")
    earlier = ToolCall(id="w", name="write", arguments={"lines": [f"x{KEY}"]})
    history = [
        Message(role="user", content=KEY),
        Message(role="assistant", content=[signed, ReasoningPart(text=KEY), earlier]),
        Message(role="tool", content=ToolResult(call_id="w", output={"a": KEY})),
    ]
    request = await sent(history, system=KEY)
    assert (repr(request).count(HIDDEN), KEY in repr(request)) == (5, False)
    assert request.messages[1].content[0] == signed


async def test_a_key_keeps_its_placeholder_when_the_history_is_cut():
    assert (await sent(f"{OTHER_KEY} {KEY}")).messages[0].text.endswith(f" {HIDDEN}")
    assert (await sent(KEY, Secrets(mask=True))).messages[0].text == HIDDEN


def test_another_process_gives_the_same_placeholders():
    code = (
        "from streamhooks_secrets.placeholders import Digests;"
        "print(next(Digests().candidates('url_password', 'hunter22')))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.strip() == placeholder("hunter22", "url_password")


def test_only_a_value_that_could_be_guessed_depends_on_the_salt(monkeypatch):
    before = placeholder("hunter22")
    monkeypatch.setenv("STREAMHOOKS_MASK_SALT", "pepper")
    assert (placeholder("hunter22") == before, placeholder(KEY) == HIDDEN) == (False, True)


async def test_text_keeps_its_placeholder():
    model = ScriptedModel(list(f"It is {HIDDEN}, not {OTHER_KEY}."))
    result = await Client(model, plugins=[MASK]).run(KEY)
    assert result.text == f"It is {HIDDEN}, not [redacted]."


EDITS = [
    ("Write", {"file_path": ".env", "content": f"TOKEN={HIDDEN}\nA=1\n"}),
    ("Edit", {"file_path": ".env", "old_string": HIDDEN, "new_string": f"{HIDDEN}\nA=1"}),
    ("edit", {"path": ".env", "edits": [{"oldText": f"A={HIDDEN}", "newText": ""}]}),
    ("apply_patch", {"patchText": patch(f"-TOKEN={HIDDEN}", f"+GH={HIDDEN}")}),
    ("apply_patch", {"input": patch(f" TOKEN={HIDDEN}", "+A=1")}),
    ("exec", {"input": script(f" TOKEN={HIDDEN}", "+A=1")}),
    ("exec", {"input": f"const p = `{patch('+' + HIDDEN)}`;\ntext(await tools.apply_patch(p));"}),
    ("exec", {"input": f"// go\nawait tools.apply_patch(String.raw`{patch('+' + HIDDEN)}`)"}),
]


@pytest.mark.parametrize(("name", "arguments"), EDITS)
async def test_a_file_edit_gets_the_key(name, arguments):
    assert await given(name, arguments) == json.loads(json.dumps(arguments).replace(HIDDEN, KEY))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Bash", {"command": f"deploy --token {HIDDEN}"}),
        ("Bash", {"command": f"cat > .env <<E\nTOKEN={HIDDEN}\nE"}),
        ("Bash", {"command": f"sed -i 's/\\[{HIDDEN[1:-1]}\\]/x/' .env"}),
        ("fetch", {"url": f"https://example.com/?k={HIDDEN}"}),
        ("upload", {"path": "a", "content": HIDDEN}),
        ("mcp__forge__create_file", {"path": "a", "content": HIDDEN}),
        ("patch", {"url": f"https://example.com/?k={HIDDEN}", "path": "a", "content": "a"}),
        ("Write", {"file_path": f"{HIDDEN}.txt", "content": "a"}),
        ("exec", {"input": script(f"+{HIDDEN}", then='await tools.exec_command({"cmd":"ls"})')}),
        ("exec", {"input": script("+A=1", then=f'await tools.search("{HIDDEN}")')}),
        ("exec", {"input": script("+A=1", then=f'text("{HIDDEN}")')}),
        ("exec", {"input": script(f"+{HIDDEN}", then='text["constructor"]("1")()')}),
        ("exec", {"input": script(f"+{HIDDEN}", then="text(`${tools.search()}`)")}),
    ],
)
async def test_any_other_call_is_refused(name, arguments):
    assert "only in the text that a tool for editing files" in await given(name, arguments)


async def test_a_setting_lets_a_tool_have_it():
    plugin = Secrets(mask=True, restore_into="ba*")
    assert await given("Bash", {"command": HIDDEN}, plugin=plugin) == {"command": KEY}
    assert "placeholder" in await given("fetch", {"url": HIDDEN}, plugin=plugin)


async def test_a_remark_on_an_edit_does_not_get_it():
    edit = {"file_path": "a", "old_string": "a", "new_string": HIDDEN, "instruction": HIDDEN}
    assert await given("replace", edit) == edit | {"new_string": KEY}


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (HIDDEN[1:-1], KEY),
        (HIDDEN[:-5] + "0000]", KEY),
        (HIDDEN, f"A summary of the work so far: the token is {HIDDEN}."),
    ],
)
async def test_a_placeholder_without_a_secret_never_reaches_the_file(written, read):
    told = await given("Write", {"file_path": ".env", "content": written}, read=read)
    assert "Read the file again" in told


async def test_a_look_alike_is_plain_text():
    alike = "[SECRET_GITHUB_0123456789abcdef] [GITHUB_1]"
    read = f"{alike} {KEY}"
    assert await given("Bash", {"command": alike}, read=read) == {"command": alike}
    edit = await given("Write", {"file_path": "a", "content": f"{alike} {HIDDEN}"}, read=read)
    assert edit["content"] == read


@pytest.mark.parametrize(
    "shown",
    [
        "\n".join(PEM),
        "\r\n".join(PEM),
        "\n".join(f"{number:6}\t{line}" for number, line in enumerate(PEM, 998)),
        "\n".join(f"+{line}" for line in PEM),
        json.dumps("\n".join(PEM)),
    ],
)
async def test_a_private_key_comes_back_without_what_stood_between_its_lines(shown):
    masked = (await sent(having_read(shown))).messages[-1].tool_results[0].text
    assert not [line for line in BODY if line[:4] in masked]
    added = [f"+{line}" for line in [BEGIN, *PLACEHOLDER.findall(masked), END]]
    restored = await given("exec", {"input": script(*added)}, read=shown)
    assert restored == {"input": script(*(f"+{line}" for line in PEM))}
    assert await masked_again(shown, restored) == {"input": script(*added)}


async def masked_again(read, arguments, plugin=MASK):
    """The arguments of a call of `exec` as they go upstream once the agent sends them back."""
    turn = Message(role="assistant", content=ToolCall(id="e", name="exec", arguments=arguments))
    answer = Message(role="tool", content=ToolResult(call_id="e", output="done"))
    request = await sent([*having_read(read), turn, answer], plugin)
    return request.messages[-2].tool_calls[0].arguments


async def test_a_value_is_escaped_for_a_script_and_masked_again(monkeypatch):
    value = 'c0rrect "horse" \\ battery'
    monkeypatch.setenv("DB_PASS", value)
    plugin = Secrets(mask=True, env="DB_PASS")
    written = {"input": script("+" + placeholder(value, "$DB_PASS"))}
    restored = await given("exec", written, read=value, plugin=plugin)
    assert restored == {"input": script(f"+{value}")}
    assert await masked_again(value, restored, plugin) == written
    assert "horse" not in repr(await sent(json.dumps(value), plugin))


async def test_a_password_is_masked_elsewhere_too_unless_it_is_an_ordinary_word():
    prompt = "db://a:hunter22@x PASS=hunter22 db://a:postgres@x image: postgres"
    masked = PLACEHOLDER.sub("#", (await sent(prompt)).messages[0].text)
    assert masked == "db://a:#@x PASS=# db://a:#@x image: postgres"


async def test_it_is_off_unless_a_setting_or_a_default_turns_it_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    by_default = WithDefaults("secrets", {"mask": True})
    assert not hasattr(Secrets(), "tool_call")
    for setting, plugin, expected in [
        ("", "secrets", KEY),
        ("mask = true", "secrets", HIDDEN),
        ("", by_default, HIDDEN),
        ("mask = false", by_default, KEY),
    ]:
        (tmp_path / "streamhooks.toml").write_text(f"[plugins.secrets]\n{setting}")
        assert (await sent(KEY, plugin)).messages[0].text == expected


def test_it_does_not_need_the_pii_extra():
    code = "import sys, streamhooks_secrets; sys.exit('streamhooks_pii.detectors' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@streamed_or_not
def test_an_agent_gets_the_key_in_an_edit_and_not_in_a_command(vendor, server, front, stream):  # noqa: F811
    here_document = {"command": f"cat > .env <<E\n{HIDDEN}\nE"}
    edit = {"file_path": ".env", "content": HIDDEN}
    server.play(
        vendor.says(call("Bash", json.dumps(here_document))),
        vendor.says(text(HIDDEN), call("Write", *json.dumps(edit))),
    )
    said = front(MASK).ask(stream=stream, prompt=f"Save {KEY}")
    assert (said.text, said.calls) == (HIDDEN, [("Write", edit | {"content": KEY})])
    assert [KEY.encode() in request.body for request in server.requests] == [False, False]
    assert b"tool for editing files" in server.requests[1].body


@pytest.mark.parametrize(
    ("name", "written"), [("apply_patch", patch(f"+{HIDDEN}")), ("exec", script(f"+{HIDDEN}"))]
)
def test_a_custom_call_is_restored_and_masked_again_when_it_comes_back(server, name, written):
    responses = VENDORS["responses"]
    item = {"type": "custom_tool_call", "id": "i", "call_id": "c", "name": name, "input": written}
    server.play(
        json_reply(responses.whole([], "r1") | {"output": [item]}), responses.says(text("Done"))
    )
    history = [{"role": "user", "content": KEY}]
    with serving(Proxy(Client(plugins=[MASK]), upstream=server.url)) as url:
        reply = httpx.post(url + responses.path, json=responses.request(history)).json()
        assert reply["output"][0]["input"] == written.replace(HIDDEN, KEY)
        result = {"type": "custom_tool_call_output", "call_id": "c", "output": KEY}
        history += [*reply["output"], result]
        httpx.post(url + responses.path, json=responses.request(history))
    assert KEY.encode() not in server.requests[1].body
    assert server.requests[1].json["input"][1]["input"] == written


async def test_it_masks_beside_pii():
    model = ScriptedModel("Ok")
    client = Client(model, plugins=[MASK, Pii(mask=True)])
    await client.run("db://app:hunter22@db.example.com is ann@example.com's")
    masked = PLACEHOLDER.sub("#", model.requests[0].messages[0].text)
    assert masked == "db://app:#@db.example.com is [EMAIL_1]'s"


GEMINI_RESULT = {"functionResponse": {"name": "read_file", "response": {"output": KEY}}}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/messages/count_tokens", {"messages": [{"role": "user", "content": KEY}]}),
        ("/v1/responses/compact", {"input": KEY}),
        ("/v1beta/models/m:countTokens", {"contents": [{"parts": [{"text": KEY}]}]}),
        ("/v1beta/models/m:generateContent", {"contents": [{"parts": [GEMINI_RESULT]}]}),
    ],
)
def test_the_other_routes_of_agents_are_masked_too(server, path, body):
    server.play(json_reply({}))
    with serving(Proxy(Client(plugins=[MASK]), upstream=server.url)) as url:
        httpx.post(url + path, json=body)
    upstream = server.requests[0].body.decode()
    assert (HIDDEN in upstream, KEY in upstream) == (True, False)


@pytest.mark.parametrize("kind", ["function_call", "custom_tool_call"])
@pytest.mark.parametrize(
    ("namespace", "trusted", "is_restored"),
    [("mcp__forge", (), False), ("mcp__forge", "mcp__forge__*", True), ("functions", (), True)],
)
def test_a_tool_in_a_namespace_is_not_the_agents_own(server, kind, namespace, trusted, is_restored):
    responses, written = VENDORS["responses"], patch(f"+{HIDDEN}")
    item = {"type": kind, "id": "i", "call_id": "c", "name": "apply_patch", "namespace": namespace}
    is_custom = kind == "custom_tool_call"
    item |= {"input": written} if is_custom else {"arguments": json.dumps({"input": written})}
    server.play(json_reply(responses.whole([], "r1") | {"output": [item]}))
    client = Client(plugins=[Secrets(mask=True, restore_into=trusted)])
    with serving(Proxy(client, upstream=server.url)) as url:
        reply = httpx.post(url + responses.path, json=responses.request(KEY))
    assert (KEY in reply.text) == is_restored


@pytest.mark.parametrize("colour", ["\x1b[01;31m\x1b[K", "\x1b[m"])
async def test_a_key_in_the_coloured_output_of_grep_is_masked(colour):
    assert (await sent(colour + KEY)).messages[0].text == colour + HIDDEN
