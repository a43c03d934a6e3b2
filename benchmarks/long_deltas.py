"""How long a delta of megabytes stalls another stream. docs/performance.md has the method."""

from __future__ import annotations

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import texts
from benchmarks.proxies import HERE, add_against_option, running_proxy
from benchmarks.proxy_requests import cpu_of_request
from benchmarks.replies import events_for
from benchmarks.short_replies import REPLY, running_upstream
from benchmarks.stalls import longest_stall

SIZE = 4_000_000
_DISTINCT = 200_000  # taking the matches out of more would take minutes


def _request(model: str) -> bytes:
    messages = [{"role": "user", "content": "Write it all."}]
    return json.dumps({"model": model, "stream": True, "messages": messages}).encode()


def stall_seconds(upstream: str, flags: list[str], checkout: Path) -> float:
    """On a new proxy, which has served one short reply so that imports are not counted."""
    with running_proxy(upstream, *flags, checkout=checkout) as proxy:
        cpu_of_request(proxy, "chat", _request("short"))
        return longest_stall(proxy, partial(cpu_of_request, proxy, "chat", _request("long")))


def _write_rules(folder: str, patterns: list[str]) -> None:
    for number, pattern in enumerate(patterns):
        rule = f"---\ncondition: {json.dumps(pattern)}\n---\nLeave it out."
        Path(folder, f"rule-{number}.md").write_text(rule)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    texts.add_patterns_option(parser)
    add_against_option(parser)
    options = parser.parse_args()
    checkouts = [HERE, options.against] if options.against else [HERE]
    code = texts.without_matches(texts.code()[:_DISTINCT], options.patterns)
    text = code * (SIZE // len(code)) + REPLY
    call = json.dumps({"path": "a.py", "content": text})
    head = "| Plugins | Delta | Stall: ms |" + (" The other | Ratio |" if options.against else "")
    print(head, "|---" * (head.count("|") - 1) + "|", sep="\n")
    with tempfile.TemporaryDirectory() as folder:
        _write_rules(folder, options.patterns)
        rules = f"{len(options.patterns)} rules"
        for name, flags, as_call in [
            ("none", [], False),
            (rules, ["-r", folder], False),
            (rules, ["-r", folder], True),
            ("`secrets` and `pii`", ["-p", "secrets", "-p", "pii"], False),
        ]:
            reply = call if as_call else text
            events = events_for(reply, as_call=as_call, delta_size=len(reply))
            with running_upstream(b"".join(events)) as upstream:
                stalls = [stall_seconds(upstream, flags, checkout) for checkout in checkouts]
            cells = [name, "tool input" if as_call else "text"]
            cells += [f"{stall * 1000:.0f}" for stall in stalls]
            if options.against:
                cells.append(f"{stalls[0] / stalls[1]:.3f}")
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
