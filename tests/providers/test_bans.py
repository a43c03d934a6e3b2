"""`avoid`, from the retry that names it to the fields and the sampling that honour it."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamhooks import Abort, Client, ConfigError, Guard, Retry, collect
from streamhooks.providers.local_bans import Banning
from streamhooks.wires.openai_chat.bans import grammar_without
from streamhooks_pii import Pii
from streamhooks_rules import Rules
from tests.support.rules import rule
from tests.support.runs import Script, play, plugin, tool_input
from tests.support.server import json_reply
from tests.support.wires import WRITERS, text

CHAT = WRITERS["openai-chat"]
banned_strings = st.lists(st.text("abc", min_size=1, max_size=4), min_size=1, max_size=3)


def avoiding(*strings):
    return plugin("avoids", stream_aborted=lambda: Retry(avoid=strings))


async def test_it_adds_up_within_a_step_and_is_never_published():
    def write() -> None: ...

    def stream_delta(delta):
        return Abort("no", avoid=delta.text) if "kiwi" in delta.text else None

    model = Script(["kiwi1"], ["kiwi2"], tool_input("{}"), ["ok"])
    seen = await play(model, plugin(stream_delta=stream_delta), avoiding("kiwi"), tools=[write])
    assert [request.avoid for request in model.requests] == [
        (),
        ("kiwi1", "kiwi"),
        ("kiwi1", "kiwi", "kiwi2"),
        (),
    ]
    shown = [seen.everything, repr(model.requests), model.requests[2].model_dump_json()]
    assert "kiwi" not in "".join([*shown, repr(Retry(avoid=["kiwi"]))])


@pytest.mark.parametrize("avoid", [[""], [1], 7, b"x"])
def test_it_must_be_strings(avoid):
    with pytest.raises(ConfigError, match="avoid"):
        Retry(avoid=avoid)


@pytest.mark.parametrize(
    ("provider", "settings", "field"),
    [
        ("vllm", {}, "bad_words"),
        ("llamacpp", {}, "grammar"),
        ("llamacpp", {"tools": [{"name": "t"}]}, None),
        ("llamacpp", {"extra": {"response_format": {"type": "json_object"}}}, None),
        ("openai-chat", {}, None),
    ],
)
async def test_each_server_gets_its_own_field(server, provider, settings, field):
    server.play(CHAT.says(text("kiwi")), CHAT.says(text("ok")))
    plugins = [Guard("kiwi"), avoiding("kiwi")]
    async with Client(f"{provider}:m", base_url=server.url, plugins=plugins) as client:
        await client.run("Hi", **settings)
    first, second = (request.json for request in server.requests)
    assert second.keys() - first.keys() == ({field} if field else set())
    assert second.get("bad_words", ["kiwi"]) == ["kiwi"]


async def test_a_refusal_that_quotes_the_request_does_not_give_it_away(server):
    server.play(CHAT.says(text("kiwi")), json_reply({"error": "bad_words: ['kiwi']"}, 400))
    plugins = [Guard("kiwi"), avoiding("kiwi")]
    async with Client("vllm:m", base_url=server.url, plugins=plugins) as client:
        error = (await collect(client.stream("Hi"))).error
    assert (error.status, "kiwi" in str(error)) == (400, False)


def accepts(grammar, written):
    rules = dict(line.split(" ::= ") for line in grammar.split("\n"))
    rule = rules["root"]
    for character in written:
        choices = re.findall(r"(\[.*?\]) (s\d+)", rules[rule])
        taken = [target for chars, target in choices if re.fullmatch(chars, character)]
        if not taken:
            return False
        (rule,) = taken
    return True


def completes_any(strings, before, written):
    return any(s in before[max(len(before) - len(s) + 1, 0) :] + written for s in strings)


@given(banned_strings, st.text("abc", max_size=3), st.text("abcd", max_size=10))
def test_the_grammar_takes_just_the_texts_without_a_banned_string(strings, prefill, written):
    grammar = grammar_without(strings, after=prefill)
    assert accepts(grammar, written) != completes_any(strings, prefill, written)


class Stubborn:
    """Takes the first token of its list for each place that has not been refused there."""

    def __init__(self, choices):
        self.choices, self.tokens, self.refused = choices, [], {}
        self.finish_reason = None

    def next_text(self):
        if len(self.tokens) == len(self.choices):
            self.finish_reason = "stop"
            return ""
        refused = self.refused.get(tuple(self.tokens), ())
        self.tokens.append(
            next(t for t in [*self.choices[len(self.tokens)], "-"] if t not in refused)
        )
        return self.tokens[-1]

    def mark(self):
        return len(self.tokens)

    def choose_again(self, mark):
        self.refused.setdefault(tuple(self.tokens[:mark]), []).append(self.tokens[mark])
        del self.tokens[mark:]


def sampled(choices, strings, prefill=""):
    model = Stubborn(choices)
    banning, written = Banning(model, strings, prefill), ""
    while model.finish_reason is None:
        written += banning.next_text()
    assert written == "".join(model.tokens)
    return written


@given(
    st.lists(st.lists(st.text("abc", max_size=3), max_size=2), max_size=6),
    banned_strings,
    st.text("abc", max_size=3),
)
def test_sampling_never_writes_a_banned_string(choices, strings, prefill):
    assert not completes_any(strings, prefill, sampled(choices, strings, prefill))


def test_sampling_chooses_again_where_the_string_began():
    assert sampled([["See"], [" Par", " Lou"], ["is", "k"]], ["Paris"]) == "See Louis"


@pytest.mark.parametrize(
    ("pattern", "written", "avoid"),
    [
        (r"\bprint\(", ["x; pri", "nt(1)"], ("print(",)),
        (r"(?i)\bcat\b", ["A Cat."], (" Cat",)),
        (r"ZX-\d{4}", ["ZX-4821"], ()),
        (r"k[a-z]{40}", ["k" * 41], ()),
        ("kiwi", tool_input('{"a":"kiwi"}'), ()),
    ],
)
@pytest.mark.parametrize("is_on", [True, False])
async def test_guards_and_rules_ban_the_words_that_matched(pattern, written, avoid, is_on):
    front = f"condition: '{pattern}'" + "\navoidMatch: false" * (not is_on)
    for policy in (Guard(pattern, avoid_match=is_on), Rules(rule(front))):
        model = Script(written, ["ok"])
        await play(model, policy)
        assert model.requests[1].avoid == avoid * is_on


async def test_the_rest_of_a_match_across_a_seam_is_not_banned():
    model = Script(["a kiw", *tool_input('{"a":"bad"}')], ["i"], [" x"])
    await play(model, Guard(["kiwi", "bad"]), append_only=True)
    assert [request.avoid for request in model.requests] == [(), (), ()]


async def test_personal_data_is_never_sent_as_a_ban():
    model = Script(["Mail ann@example.org now"], ["ok"])
    await play(model, Pii(action="retry"))
    assert model.requests[1].avoid == ()
