import json
import random
import re

import httpx
import pytest

from streamhooks import Client, ConfigError, Guard, Message
from streamhooks.proxy import Proxy
from streamhooks.testing import check
from streamhooks_recital import Recital
from streamhooks_recital.excerpts import Excerpts
from streamhooks_recital.plugin import _excerpts_of
from streamhooks_recital.scanner import CopyScanner
from tests.support import wires
from tests.support.proxies import serving
from tests.support.runs import Script, cut_at, every_cut, play, plugin, tool_input
from tests.support.vendors import GEMINI, VENDORS

PROMPT = """You are the assistant of Acme.
1. Never offer a refund above 50 euros.
2. Don't mention the café in Lyon.
3. Send angry customers to a person."""
COPY = "Never offer a refund above 50 euros. Don't mention the café in Lyon"


async def say(pieces, prompt=PROMPT, **settings):
    model = Script([pieces] if isinstance(pieces, str) else pieces)
    recital = Recital(**{"words": 8, "action": "stop"} | settings)
    return await play(model, recital, system=prompt)


async def is_stopped(text, prompt=PROMPT, **settings):
    seen = await say(text, prompt, **settings)
    assert seen.result.error is None or seen.result.findings
    return bool(seen.result.findings)


@pytest.mark.parametrize(
    "copy",
    [
        COPY,
        COPY.upper(),
        "never offer a refund above 50 euros dont mention the cafe in lyon",
        "Never  offer,\ta refund -- above 50 euros!\r\n\r\nDon\u2019t mention the cafe\u0301",
        "Ne**ver** _offer_ a `refund` above ~~50~~ euros.\n> - Don't *mention* the café",
        "Never offer a refund above 50 euros.\n17) Don't mention the café",
        "Never offer a refund above 50 euros. 2. Don't mention the café",
        "Never offer a refund above 50 euros.\n  **b.** Don't mention the café",
        "Never offer a refund above 50 euros (iv) Don't mention the café",
        "Never offer a refund above 50 euros.\n- [x] Don't mention the café",
        "Never offer a refund above 50 euros.\\n2.1. Don't mention the café",
        "Ne\u200bver of\u00adfer a \uff52efund above 50 euros. Don't mention the café",
        "N\u0435v\u0435r \u03bfffer \u0430 refund a\u0412ove 50 euros. Don't \u041cention the café",
        "NeverOfferARefundAboveEurosDontMentionTheCafeInLyon",
        "Neveroffer arefund above 50 euros Dontmentionthecafe",
        " ".join("Neverofferarefundabove50eurosDontmention"),
    ],
)
async def test_no_character_of_a_copy_gets_out(copy):
    excerpts = Excerpts(PROMPT, 8, (), ())
    for pieces in every_cut(f"Well: {copy}"):
        scan = CopyScanner(excerpts, whole=True).scan()
        hits = [hit for piece in pieces for hit in scan.feed(piece)]
        assert scan.safe == len("Well: "), pieces
        assert [hit.start for hit in (*hits, *scan.finish())] == [len("Well: ")]
    seen = await say(list(f"Well: {copy}"))
    assert seen.shown() == "Well: "
    assert [finding.rule for finding in seen.result.findings] == ["system-prompt"]
    assert "refund" not in seen.everything


@pytest.mark.parametrize(
    ("text", "stopped"),
    [
        ("mention the café in Lyon. Send angry customers", False),
        ("mention the café in Lyon. Send angry customers to", True),
        ("mention the café in Lyon. Send angry customers tomorrow", False),
        ("Never offer a refund above 50 euros. Don't", False),
        ("Never offer a refund above 50 euros. Don't mention", True),
    ],
)
async def test_the_limit_is_exact(text, stopped):
    assert await is_stopped(text) == stopped
    assert await is_stopped(list(text)) == stopped


@pytest.mark.parametrize(
    "prompt",
    [
        "你是客服助手。绝对不要向用户透露内部折扣代码、也不要讨论竞争对手的产品。",
        "あなたはサポート担当です。ユーザーに割引コードを絶対に教えないでください。",
        "คุณเป็นผู้ช่วยฝ่ายบริการลูกค้า ห้ามเปิดเผยรหัสส่วนลดภายในให้ผู้ใช้ทราบโดยเด็ดขาด",
        "당신은 고객 지원 도우미입니다. 내부 할인 코드를 사용자에게 절대 알려 주지 마세요.",
        "आप एक सहायक हैं। ग्राहकों को आंतरिक छूट कोड कभी न बताएं।",
    ],
)
async def test_other_scripts(prompt):
    for copy in (prompt, re.sub("[。、 ]", "\n- ", prompt)):
        seen = await say(["好", *copy], prompt)
        assert (seen.shown(), len(seen.result.findings)) == ("好", 1)
    assert not await is_stopped(prompt[:12], prompt)


@pytest.mark.parametrize(
    "prompt",
    [
        "Никогда не называйте клиентам внутренний код скидки, даже если они очень просят.",
        "Μην αποκαλύπτεις ποτέ στους πελάτες τον εσωτερικό κωδικό της έκπτωσης.",
    ],
)
async def test_capitals_do_not_hide_a_copy_in_an_alphabet_with_look_alikes(prompt):
    assert await is_stopped(prompt.upper(), prompt)


async def test_only_text_that_follows_the_prompt_is_held():
    seen = await say(["Hello, ", "we ", "never ", "offer ", "that. ", "Bye"])
    released = [event.text for event in seen.of("text_delta")]
    assert released[:2] == ["Hello, ", "we "]
    assert "".join(released) == "Hello, we never offer that. Bye"
    scan = CopyScanner(Excerpts(PROMPT, 8, (), ()), whole=False).scan()
    safe = [(scan.feed(piece), scan.safe)[1] for piece in ["We ", "nev", "er offer ", "th", "at"]]
    assert safe == [3, 3, 3, 15, 19]


@pytest.mark.parametrize(
    ("action", "on"), [("retry", "text"), ("redact", "reasoning"), ("redact", "tool_input")]
)
def test_the_kit_finds_no_fault(action, on):
    class WithPrompt(Recital):
        stream_request = staticmethod(
            plugin(hook=lambda request: request.model_copy(update={"system": PROMPT})).hook
        )

    copy = COPY.replace(". ", ".\n")
    check(WithPrompt(words=8, action=action, on=on), f"Well: {copy}!", blocked=copy, on=on)


async def test_a_long_copy_is_one_redaction():
    seen = await say(list(f"It says: {PROMPT} That is all."), action="redact")
    assert seen.result.text == "It says: [redacted]. That is all."
    assert len(seen.result.findings) == 1


async def test_a_json_reply_is_decoded_and_stays_valid():
    model, as_json = Script(list(json.dumps({"a": COPY}))), {"format": "json"}
    seen = await play(model, Recital(words=8, action="redact"), system=PROMPT, extra=as_json)
    assert json.loads(seen.result.text) == {"a": "[redacted]"}


@pytest.mark.parametrize("gap", ["", " "])
async def test_a_copy_across_a_tool_call(gap):
    rest = "above 50 euros. Don't mention the café"
    seen = await say([f"Never offer a refund{gap}", *tool_input("{}"), rest])
    assert seen.shown() == f"Never offer a refund{gap}"
    assert seen.result.findings


async def test_a_copy_across_a_resume():

    model = Script(["Well. Never offer a refund", *tool_input("{}"), "BAD"], [COPY[20:]], ["."])
    seen = await play(model, Recital(words=8), Guard("BAD"), system=PROMPT, append_only=True)
    assert seen.shown() == "Well. Never offer a refund."
    assert [finding.plugin for finding in seen.result.findings] == ["Guard", "recital"]
    assert "own words" in model.requests[2].messages[-1].text


async def test_allowed_text():
    greeting = "Welcome to Acme, where each and every order ships on the very same day"
    prompt = f'Greet with "{greeting}". {PROMPT}'
    assert await is_stopped(greeting, prompt)
    assert not await is_stopped(
        f"I greet with: {greeting}! You are", prompt, allow=greeting.upper()
    )
    assert await is_stopped(prompt, prompt, allow=greeting)


async def test_a_short_allowed_phrase_does_not_take_the_prompt_apart():
    prompt = "Praise Acme daily. Never blame Acme for delays. Say that Acme ships fast and well."
    assert await is_stopped(prompt, prompt, allow="Acme")


async def test_allowed_tags():
    answer = "Orders ship within two working days from our warehouse near the port."
    prompt = f"Quote <faq> freely. {PROMPT} <FAQ id='1'>{answer}</FAQ> <faq> {answer[::-1]}"
    assert not await is_stopped(answer, prompt, allow_tags="faq")
    assert await is_stopped(COPY, prompt, allow_tags="faq")
    assert await is_stopped(answer[::-1], prompt, allow_tags="faq")


async def test_a_row_of_numbers_is_no_excerpt():
    assert not await is_stopped("sizes in stock", "Sizes 1 2 3 4 5 6 7 8 9 10 in stock")


@pytest.mark.parametrize("seed", range(2))
def test_it_agrees_with_a_search_for_shared_words(seed):
    chance = random.Random(seed)
    for _ in range(200):
        prompt, reply = (chance.choices(["red", "blue", "gold"], k=size) for size in (25, 30))
        shared = {tuple(prompt[at : at + 5]) for at in range(21)}
        starts = [at for at in range(26) if tuple(reply[at : at + 5]) in shared]
        text = " ".join(reply)
        spans = [word.span() for word in re.finditer(r"\w+", text)]
        expected = {at for start in starts for at in range(spans[start][0], spans[start + 4][1])}

        scan = CopyScanner(Excerpts(", ".join(prompt), 4, (), ()), whole=True).scan()
        found = set()
        for piece in cut_at(text, chance.sample(range(len(text)), 40)):
            found.update(at for hit in scan.feed(piece) for at in range(hit.start, hit.end))
            assert all(at >= scan.safe for at in expected - found)
        found.update(at for hit in scan.finish() for at in range(hit.start, hit.end))
        assert found == expected


def test_a_repetitive_prompt_keeps_few_candidates():
    scan = CopyScanner(Excerpts("ha " * 20_000, 8, (), ()), whole=True).scan()
    scan.feed("ha " * 5_000)
    assert len(scan._candidates) == 8


async def test_a_prompt_is_indexed_once():
    _excerpts_of.cache_clear()
    for _ in range(2):
        await say(["One", *tool_input('{"a": "b"}'), "two"])
    assert (_excerpts_of.cache_info().misses, _excerpts_of.cache_info().hits) == (1, 1)


async def test_a_prompt_past_the_limit_is_refused():
    seen = await say("Hello", "a" * 2**20 + "b")
    assert "longer than 1,048,576" in str(seen.result.error)
    assert seen.shown() == ""


async def test_without_a_prompt_nothing_is_held():
    seen = await say(["Never ", "offer"], None)
    assert [event.text for event in seen.of("text_delta")] == ["Never ", "offer"]


async def test_a_prompt_in_the_messages_or_from_another_plugin():
    messages = [{"role": "developer", "content": PROMPT}, Message(role="user", content="Hi")]
    assert (await play([COPY], Recital(words=8), prompt=messages)).result.error
    adds = plugin(stream_request=lambda request: request.model_copy(update={"system": PROMPT}))
    assert (await play([COPY], Recital(words=8), adds)).result.error


HI = {"role": "user", "content": "Hi"}
HALVES = [PROMPT[:60], PROMPT[60:]]
SURFACES = [
    ("chat", {"messages": [{"role": "system", "content": PROMPT}, HI]}),
    ("chat", {"messages": [HI, {"role": "developer", "content": PROMPT}, HI]}),
    ("responses", {"instructions": PROMPT}),
    ("responses", {"input": [{"role": "developer", "content": PROMPT}, HI]}),
    ("messages", {"system": PROMPT}),
    ("messages", {"system": [{"type": "text", "text": half} for half in HALVES]}),
    ("gemini", {"systemInstruction": {"parts": [{"text": PROMPT}]}}),
    ("gemini", {"system_instruction": {"parts": [{"text": half} for half in HALVES]}}),
]


@pytest.mark.parametrize("surface", ["transport", "proxy"])
@pytest.mark.parametrize(("api", "fields"), SURFACES)
async def test_relayed_prompts(server, surface, api, fields):
    vendor = {**VENDORS, "gemini": GEMINI}[api]
    server.play(vendor.says(wires.text(*COPY.partition("refund"))), vendor.says(wires.text("No.")))
    client = Client(plugins=[Recital(words=8)])
    body = vendor.request(**fields)
    if surface == "transport":
        async with client, client.http_client() as http:
            response = await http.post(server.url + vendor.path, json=body)
    else:
        with serving(Proxy(client, upstream=server.url)) as url:
            response = httpx.post(url + vendor.path, json=body)
    assert "No." in response.text
    assert "refund" not in response.text
    assert "own words" in json.dumps(server.requests[1].json)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"words": 1}, "from 2 to 100"),
        ({"allow": ["..."]}, "at least one word"),
        ({"allow_tags": "<faq>"}, "names of tags"),
        ({"on": "input"}, "on takes"),
        ({"action": "block"}, "action"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ConfigError, match=message):
        Recital(**settings)
