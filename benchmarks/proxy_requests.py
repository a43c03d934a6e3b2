"""The proxy's own CPU for a request. docs/performance.md has the method."""

from __future__ import annotations

import argparse
import statistics
import tempfile
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.histories import PATHS, agent_turns, request_body
from benchmarks.proxies import RunningProxy, add_against_option, running_proxy
from benchmarks.short_replies import REPLY, running_upstream

MESSAGES = 400


def post(connection: HTTPConnection, api: str, body: bytes) -> None:
    """Send one request, and check that the upstream's reply comes back."""
    connection.request("POST", PATHS[api], body, {"content-type": "application/json"})
    response = connection.getresponse()
    answer = response.read()
    if response.status != 200 or REPLY.encode() not in answer:
        raise SystemExit(f"the proxy answered {response.status}: {answer[:300]!r}")


def relays(proxy: RunningProxy, api: str) -> bool:
    """An older checkout may lack an API."""
    with closing(HTTPConnection("127.0.0.1", proxy.port, timeout=120)) as connection:
        connection.request("POST", PATHS[api], b"{}")
        return connection.getresponse().status != 404


def cpu_of_request(proxy: RunningProxy, api: str, body: bytes, times: int = 1) -> float:
    """The mean seconds of the proxy's CPU, for requests in a row on one connection."""
    with closing(HTTPConnection("127.0.0.1", proxy.port, timeout=120)) as connection:
        before = proxy.cpu_seconds()
        for _ in range(times):
            post(connection, api, body)
        return (proxy.cpu_seconds() - before) / times


def measure(proxies: list[RunningProxy], api: str, rounds: int) -> list[tuple[float, float]]:
    """For each proxy, the ms of a tiny request and the µs of each further message."""
    tiny = request_body(api, agent_turns(1))
    long = request_body(api, agent_turns(1 + MESSAGES))
    samples: list[list[tuple[float, float]]] = [[] for _ in proxies]
    for _ in range(1 + rounds):
        for proxy, taken in zip(proxies, samples, strict=True):
            base = cpu_of_request(proxy, api, tiny, 20)
            further = (cpu_of_request(proxy, api, long, 8) - base) / MESSAGES
            taken.append((base * 1e3, further * 1e6))
    return [_medians(taken[1:]) for taken in samples]


def _medians(pairs: list[tuple[float, float]]) -> tuple[float, float]:
    firsts, seconds = zip(*pairs, strict=True)
    return statistics.median(firsts), statistics.median(seconds)


def _cells(figures: tuple[float, ...], checkouts: int) -> str:
    ours, other = figures[0], figures[-1]
    if checkouts == 1:
        return f"{ours:.2f}"
    if len(figures) == 1:
        return f"{ours:.2f} | - | -"
    return f"{ours:.2f} | {other:.2f} | {ours / other:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_against_option(parser)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--api", choices=list(PATHS), action="append")
    parser.add_argument("--transport", help="for this checkout only")
    options = parser.parse_args()
    transport = ("--transport", options.transport) if options.transport else ()
    other = " | The other | Ratio" if options.against else ""
    head = f"| Plugins | API | Tiny request: ms{other} | A further message: µs{other} |"
    print(head, "|---" * (head.count("|") - 1) + "|", sep="\n")
    with running_upstream() as upstream, tempfile.TemporaryDirectory() as folder:
        Path(folder, "fruit.md").write_text("---\nwords: pineapple\n---\nNo fruit.")
        for name, flags in [("none", ()), ("a rule", ("-r", folder))]:
            with ExitStack() as stack:
                proxies = [stack.enter_context(running_proxy(upstream, *flags, *transport))]
                if options.against:
                    theirs = running_proxy(upstream, *flags, checkout=options.against)
                    proxies.append(stack.enter_context(theirs))
                for api in options.api or PATHS:
                    able = [proxy for proxy in proxies if relays(proxy, api)]
                    columns = zip(*measure(able, api, options.rounds), strict=True)
                    cells = " | ".join(_cells(column, len(proxies)) for column in columns)
                    print(f"| {name} | {api} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
