"""Awkward input for each parser, so long that quadratic time or memory would break the caps."""

import subprocess
import sys

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does"),
]

PRELUDE = r"""
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
import anyio
from streamhooks import *
from streamhooks.events import *
from streamhooks_links import Links
from streamhooks_recital import Recital
from streamhooks_rules import Rule
from streamhooks_schema import Schema

def outcomes(text, outputs_of, settings={}, **options):
    "Whole, and in deltas of four characters."
    for pieces in ([text], [text[at : at + 4] for at in range(0, len(text), 4)]):
        async def model(request):
            for output in outputs_of(pieces):
                yield output
        client = Client(model, max_retries=0, hook_timeout=None, **options)
        try:
            anyio.run(lambda: client.run("Hi", **settings))
            print("passed")
        except (StreamAbortedError, LimitError) as error:
            print(error)

def call(tool, text):
    fronts = ["condition: kiwi\nscope: tool:edit(*.py), tool:write(*.py)", "command: rm -r"]
    rules = [Rule.from_text(f"---\n{f}\n---\nNo.", name=f.split(":")[0]) for f in fronts]
    def outputs_of(pieces):
        return [ToolInputStart(0, "c", tool), *(ToolInputDelta(0, piece) for piece in pieces)]
    outcomes(json.dumps({"input": text}), outputs_of, rules=rules)

def patch(text): call("apply_patch", text)
def shell(text): call("bash", text)
def javascript(text): call("exec", text)
def reply(plugin, text, **settings): outcomes(text, list, settings, plugins=[plugin])
def view(text): reply(Guard(r"a\s*b", normalize=True), text)
def links(text): reply(Links(allow=["ok.test"], action="stop"), text)
def schema(text): reply(Schema(reply={"type": "array", "uniqueItems": True}), text)
def recital(prompt, text): reply(Recital(), text, system=prompt)

N = 200_000
FILE = "*** Begin Patch\n*** Update File: a.py\n"
DOUBLING = "a='x;';" + "a=$a$a;" * 13 + "eval $a"
eval(sys.argv[1])
"""

# What is blocked comes last, so a parser that gave up in silence would be noticed.
CASES = {
    r"patch('+++ b/a' + ' ' * N + '.py\n+kiwi')": "a path of more than",
    r"patch(FILE + '@@\n-a\n+b\n' * 10_000 + '+kiwi')": "condition",
    r"patch(FILE + '*** Add File: b.c\n+a\n' * 5000 + FILE + '+kiwi')": "condition",
    r"patch(FILE + '*' * N + '\n+kiwi')": "condition",
    "shell('(tee' + ' ' * N + ';rm')": "command",
    "shell('$(' * (N // 2) + 'rm')": "command",
    "shell('a|' * 30_000 + 'rm')": "command",
    "shell('a=x;' + 'a=$a$a;' * 100 + 'rm')": "command",
    """javascript(f'tools.bash({{command: "{DOUBLING}"}});' * 500 + 'tools.bash("rm")')""": (
        "command"
    ),
    """javascript('let a = [' + '1,' * 20_000 + ']; for (x of a) for (y of a) f("rm")')""": (
        "command"
    ),
    """javascript('tools[a]("b");' * 10_000 + '"rm"')""": "command",
    """javascript('`${' * 20_000 + '"rm"')""": "command",
    "view('a' + '\\u200b' * 50_000 + 'b')": "pattern",
    "view('a' + ' \\u00a0' * 20_000 + '**b**')": "pattern",
    "view('e' + '\\u0301\\u0323' * 25_000 + ' ab')": "pattern",
    "view('*' * 50_000 + '&#' * 20_000 + ' ab')": "pattern",
    "links('[![<a ' * 20_000 + '![a](//evil.test)')": "link",
    "links('![a](' + ' ' * N + '//evil.test)')": "too-long",
    "schema('[' * N)": "nested more than 128",
    "schema('[' + '1' * N)": "too large",
    "schema(json.dumps([[n] for n in [*range(10_000), 0]]))": "uniqueItems",
    "recital('a ' * 12 + 'b', 'a ' * 30_000 + 'b')": "system-prompt",
    "recital('a' * (2**20 + 1), 'Hi')": "longer than 1,048,576",
}


@pytest.mark.parametrize(("case", "cause"), CASES.items())
def test_it_is_read_to_the_end_or_refused(case, cause):
    done = subprocess.run([sys.executable, "-c", PRELUDE, case], capture_output=True, text=True)
    outcomes = [cause in line for line in done.stdout.splitlines()]
    assert (done.returncode, outcomes) == (0, [True, True]), done.stdout + done.stderr[-999:]
