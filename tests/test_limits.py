"""Input without end meets each limit at its real size, in a process with capped memory and time."""

import gzip
import re
import subprocess
import sys

import pytest

from streamhooks import Guard, LimitError, collect, limits
from streamhooks.matching import normalizing_reader
from streamhooks_judge.model import LONGEST_TEXT
from streamhooks_links.scanner import HEAD_CHARACTERS
from streamhooks_recital import plugin as recital
from streamhooks_rules.paths import LONGEST_PATH
from streamhooks_rules.syntax_trees import LONGEST_SOURCE
from streamhooks_schema import keywords, parser
from streamhooks_secrets.plugin import LONGEST_VALUE
from tests.support.chat import chat_client
from tests.support.runs import play
from tests.support.server import Reply
from tests.support.shared import ROOT

pytestmark = pytest.mark.slow

PRELUDE = """
import gzip, itertools, json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
import anyio, httpx, zstandard
from streamhooks import *
from streamhooks.events import *
from streamhooks.testing import *
from streamhooks.wires.arguments import Arguments

MEGA = "x" * 2**20

def run(outputs, *plugins):
    async def model(request):
        for output in outputs:
            yield output
    anyio.run(Client(model, plugins=plugins).run, "Hi")

def answering(chunks, encoding):
    headers = {"content-encoding": encoding} if encoding else {}
    async def body():
        for chunk in chunks:
            yield chunk
    transport = httpx.MockTransport(lambda _: httpx.Response(200, headers=headers, content=body()))
    return httpx.AsyncClient(transport=transport)

def over_http(chunks, wire="openai-chat", encoding=""):
    http = answering(chunks, encoding)
    anyio.run(Client(wire + ":m", base_url="http://127.0.0.1", http_client=http).run, "Hi")

def relayed(body, encoding="", path="chat/completions", reply=()):
    async def post():
        client = Client(plugins=[Guard("a")], http_client=answering(reply, "zstd"))
        async with client, client.http_client("httpx") as http:
            headers = {"content-encoding": encoding}
            url = f"http://127.0.0.1/v1/{path}"
            print((await http.post(url, content=body, headers=headers)).text)
    anyio.run(post)

PACKERS = {"gzip": gzip.compress, "zstd": zstandard.compress}

def bomb(encoding):
    "It unpacks to 2 GiB."
    return PACKERS[encoding](MEGA.encode() * 16) * 128

WIDE_WINDOW = bytes.fromhex("28b52ffd 00 88 010000")  # an empty frame that asks for 128 MiB

class HoldsAll:
    stream_delta = hookimpl(lambda self: Hold(0))
    stream_passage_end = hookimpl(lambda self: None)

def strings(values):
    return [ToolInputStart(0, "c", "t"), ToolInputDelta(0, json.dumps({"a": values}))]

def calls(end):
    for n in itertools.count():
        yield from [ToolInputStart(n, "c", "t"), ToolInputEnd(n)][: 1 + end]

try:
    eval(sys.argv[1])
except (LimitError, ConfigError, ProviderError) as error:
    print(error)
"""

CASES = {
    "over_http(itertools.repeat(MEGA.encode()))": "as one event",
    "over_http(itertools.repeat(f'data: {MEGA}\\n'.encode()))": "as one event",
    "over_http(itertools.repeat(MEGA.encode()), 'ollama')": "as one event",
    "over_http([bomb('gzip')], encoding='gzip')": "as one event",
    "over_http([bomb('zstd')], encoding='zstd')": "as one event",
    "over_http([WIDE_WINDOW], encoding='zstd')": "a zstd window of more than",
    "relayed(bomb('gzip'), 'gzip')": "the body is over",
    "relayed(bomb('zstd'), 'zstd')": "the body is over",
    "relayed(gzip.compress(b'') * 2**20, 'gzip')": "more than 10,000 frames",
    "relayed(zstandard.compress(b'') * 2**21, 'zstd')": "more than 10,000 frames",
    "relayed(WIDE_WINDOW, 'zstd')": "a zstd window of more than",
    """relayed('{"input": "Hi"}', path='responses/compact', reply=[bomb('zstd')])""": "is larger",
    "run(itertools.repeat(MEGA))": "the reply is longer",
    "run(itertools.repeat(MEGA), HoldsAll())": "hold back more",
    "over_http(itertools.repeat(f': {MEGA}\\n\\n'.encode()))": "the response is larger",
    "run(itertools.chain([TextStart(0)], (TextDelta(n, 'a') for n in itertools.count())))": "waits",
    "run(calls(end=True))": "more than 100,000 blocks",
    "run(calls(end=False))": "open at once",
    "run([ToolInputStart(0, 'c', 't'), ToolInputDelta(0, '[' * 2**20)])": "nested",
    "run([ToolInputStart(0, 'c', 't'), ToolInputDelta(0, '[' * 2**20)], Guard('a'))": "nested",
    "Guard(MEGA)": "is longer than",
    "Guard('((a{1000}){1000}){1000}')": "expands to more",
    "Guard('(' * 5000 + 'a' + ')' * 5000)": "nested too deeply",
    "Client(rules='/dev/zero')": "is larger than",
    "run(['a' * 5000 + '!'], Guard(r'(a|aa)+(?=!!)'))": "backtracked",
    "run(itertools.repeat('a' * 23 + '! '), Guard(r'(a|aa)+(?=!!)'))": "backtracked",
    "run(strings(['a' * 23 + '! '] * 10_000), Guard(r'(a|aa)+(?=!!)'))": "backtracked",
    "run(itertools.cycle(['a' * 23 + '! ', ReasoningDelta(1, 'b')]), Guard(r'(a|aa)+(?=!!)'))": (
        "backtracked"
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
@pytest.mark.parametrize(("case", "cause"), CASES.items())
def test_past_a_limit(case, cause):
    done = subprocess.run([sys.executable, "-c", PRELUDE, case], capture_output=True, text=True)
    assert (done.returncode, cause in done.stdout) == (0, True), done.stdout + done.stderr[-999:]


@pytest.mark.parametrize(("end", "blocked"), [("", True), ("!", False)])
async def test_a_pattern_that_would_hang_re_is_decided(end, blocked):
    seen = await play(["a" * 100] * 500 + [end], Guard("(a+)+$", action="stop"))
    assert not isinstance(seen.result.error, LimitError)
    assert (seen.result.error is not None, len(seen.shown())) == (blocked, 0 if blocked else 50_001)


ROWS = {
    "One event": [limits.EVENT_BYTES],
    "All the events": [limits.RESPONSE_BYTES],
    "The deltas": [limits.REPLY_CHARACTERS],
    "What plugins hold": [limits.HELD_CHARACTERS],
    "The blocks": [limits.REPLY_BLOCKS, limits.OPEN_BLOCKS],
    "Nesting": [limits.JSON_DEPTH],
    "The shell code": [
        limits.CODE_CHARACTERS,
        limits.CODE_DEPTH,
        limits.SHELL_TOKENS,
        limits.JAVASCRIPT_STEPS,
        limits.JAVASCRIPT_CALLS,
    ],
    "Retries": [limits.RETRIES],
    "One pattern": [limits.PATTERN_SIZE],
    "Backtracking": [limits.BACKTRACKING_SECONDS, limits.BACKTRACKING_SECONDS_A_CHARACTER],
    "The depth of a relayed": [limits.REQUEST_DEPTH],
    "The body of a request": [limits.REQUEST_BYTES],
    "A compressed request": [limits.REQUEST_FRAMES],
    "The window": [limits.ZSTD_WINDOW_BYTES],
    "The body of an HTTP error": [limits.ERROR_BODY_BYTES],
    "A rule file": [limits.FILE_BYTES],
    "A text for `testing": [limits.CHECKED_CHARACTERS],
    "A path": [LONGEST_PATH],
    "What one call writes": [LONGEST_SOURCE],
    "A text for a judge": [LONGEST_TEXT],
    "A link": [HEAD_CHARACTERS],
    "A system prompt": [recital._PROMPT_CHARACTERS],
    "A document for `schema`": [
        parser.DEPTH,
        parser._NUMBER_CHARACTERS,
        keywords._UNEVALUATED_MEMBERS,
    ],
    "A run of Markdown": [normalizing_reader._LONGEST_TOKEN - 1],
    "The value of a variable": [LONGEST_VALUE],
}


@pytest.mark.parametrize("start", ROWS)
def test_the_docs_state_each_limit(start):
    page = (ROOT / "docs/promises.md").read_text()
    cell = re.search(rf"^\| {start}.*\| (.*) \|$", page, re.MULTILINE)[1]
    for value in ROWS[start]:
        assert f"{value:,} " in cell or f"{value / 2**20:,g} Mi" in cell


async def test_a_response_that_is_compressed_twice_is_refused(server):
    body = gzip.compress(gzip.compress(b"data: [DONE]\n\n"))
    server.play(Reply([body], headers={"content-encoding": "gzip, gzip"}))
    async with chat_client(server) as client:
        assert "more than once" in str((await collect(client.stream("Hi"))).error)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
@pytest.mark.parametrize(
    "fragments",
    [
        """['{"a":"', *["{x}"] * 50_000, '"}', *["{}"] * 50_000]""",
        """['{"a":'] * 50_000""",
        """["{}"] * 50_000""",
    ],
)
def test_arguments_that_look_like_repeats_stay_within_the_caps(fragments):
    case = f"print(len(list(map(Arguments().add, {fragments}))))"
    done = subprocess.run([sys.executable, "-c", PRELUDE, case], capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip().isdecimal()) == (0, True), done.stderr[-999:]
