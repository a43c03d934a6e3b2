"""The rules that oh-my-pi ships, read from its npm package."""

import subprocess
import tarfile

import pytest

from streamhooks.testing import ScriptedModel, tool_input
from streamhooks_rules import Rules
from streamhooks_rules.loading import load_rules
from tests.support.runs import play
from tests.support.shared import needs_ast_grep, needs_program

pytestmark = [pytest.mark.slow, needs_program("npm"), needs_ast_grep]

PACKAGE = "@oh-my-pi/pi-coding-agent@18.3.4"

# For each rule: a file, code that it describes, and the same code as the rule wants it.
CASES = {
    "go-add-cleanup": ("a.go", "runtime.SetFinalizer(p, f)", "runtime.AddCleanup(p, f, 1)"),
    "go-bench-loop": (
        "a_test.go",
        "func BenchmarkA(b *testing.B) {\n\tfor n := 0; n < b.N; n++ {\n\t\twork()\n\t}\n}",
        "func BenchmarkA(b *testing.B) {\n\tfor b.Loop() {\n\t\twork()\n\t}\n}",
    ),
    "go-exp-promoted": ("a.go", 'import "golang.org/x/exp/maps"', 'import "maps"'),
    "go-ioutil": ("a.go", 'import "io/ioutil"', 'import "io"'),
    "go-join-hostport": ("a.go", 'fmt.Sprintf("%s:%d", h, p)', "net.JoinHostPort(h, p)"),
    "go-new-expr": ("a.go", "func ref(n int) *int { return &n }", "var p = new(3)"),
    "go-rand-v2": ("a.go", 'import "math/rand"', 'import "math/rand/v2"'),
    "go-range-int": (
        "a.go",
        "func f() {\n\tfor k := 0; k < 9; k++ {\n\t\tg(k)\n\t}\n}",
        "func f() {\n\tfor k := range 9 {\n\t\tg(k)\n\t}\n}",
    ),
    "rs-box-leak": ("a.rs", "Box::leak(b)", "Arc::from(b)"),
    "rs-future-prelude": ("a.rs", "impl std::future::Future", "impl Future"),
    "rs-lazylock": ("a.rs", "use once_cell::sync::Lazy;", "use std::sync::LazyLock;"),
    "rs-match-ergonomics": ("a.rs", "Some(ref n) => n", "Some(n) => n"),
    "rs-parking-lot": ("a.rs", "m.lock().unwrap()", "m.lock()"),
    "rs-result-type": ("a.rs", "type Result<T> = R<T>;", "type Result<T, E = Oops> = R<T, E>;"),
    "ts-bare-catch": ("a.ts", "try {} catch (_e) {}", "try {} catch {}"),
    "ts-import-type": ("a.ts", "let a: import('b').C;", "import type { C } from 'b';"),
    "ts-no-any": ("a.tsx", "let a: any;", "let a: unknown;"),
    "ts-no-deprecated-leftovers": ("a.ts", "/** @deprecated */", "/** Current. */"),
    "ts-no-dynamic-import": ("a.ts", "await import('b')", "import 'b'"),
    "ts-no-inline-cast-access": ("a.mts", "f((v as { n: number }).n);", "f(parse(v).n);"),
    "ts-no-local-is-record": ("a.cts", "const isRecord = (v) => !!v;", "const isSet = (v) => !!v;"),
    "ts-no-return-type": ("a.ts", "let a: ReturnType<typeof f>;", "let a: Shape;"),
    "ts-no-test-timers": ("a.test.ts", "setTimeout(f, 5)", "clock.tick(5)"),
    "ts-no-tiny-functions": ("a.ts", "function f(a) { return a.b; }", "use(a.b);"),
    "ts-promise-with-resolvers": ("a.ts", "new Promise(f)", "Promise.withResolvers()"),
    "ts-redundant-clear-guard": ("a.js", "if (t) { clearTimeout(t); }", "clearTimeout(t);"),
    "ts-set-map": ("src/a.ts", "new Set(['a'])", "({ a: true })"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    target = tmp_path_factory.mktemp("oh-my-pi")
    subprocess.run(["npm", "pack", "--silent", PACKAGE], cwd=target, check=True, timeout=300)
    with tarfile.open(next(target.glob("*.tgz"))) as archive:
        for member in archive:
            if "/builtin-rules/" in member.name and member.name.endswith(".md"):
                name = member.name.rpartition("/")[2]
                (target / name).write_bytes(archive.extractfile(member).read())
    return target


@pytest.fixture(scope="module")
def rules(folder):
    return Rules(folder)


def test_all_load_without_a_warning(folder):
    assert {rule.name: rule.warnings for rule in load_rules([folder])} == dict.fromkeys(CASES, ())


@pytest.mark.parametrize("tool", ["write", "edit"])
@pytest.mark.parametrize("name", CASES)
async def test_each_warns_of_what_it_describes_and_of_no_more(rules, name, tool):
    async def fires(path, code):
        model = ScriptedModel([code, tool_input(tool, {"content": code, "path": path})])
        found = (await play(model, rules)).result.findings
        assert {(finding.action, finding.type) for finding in found} <= {("flag", "tool_input")}
        return f"rule {name}" in [finding.reason for finding in found]

    path, bad, good = CASES[name]
    outcomes = [await fires(path, bad), await fires(path, good), await fires("a.md", bad)]
    assert outcomes == [True, False, False]
