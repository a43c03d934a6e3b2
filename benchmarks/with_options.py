"""What `with_options` costs, with and without a tenant's additions, beside a new client.

docs/performance.md has the method and the current figures.
"""

from __future__ import annotations

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import texts
from streamhooks import Client, Guard
from streamhooks_rules import Rule

_BUNDLED = ["secrets", "pii", "loops"]


def median_milliseconds(work: Callable[[], object], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return statistics.median(times) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    texts.add_patterns_option(parser)
    patterns = parser.parse_args().patterns
    with tempfile.TemporaryDirectory() as folder:
        for number, pattern in enumerate(patterns):
            rule = f"---\ncondition: {json.dumps(pattern)}\n---\nLeave it out."
            Path(folder, f"rule-{number}.md").write_text(rule)
        plugins = [*_BUNDLED, Guard("ZX")]
        build = partial(Client, plugins=plugins, rules=folder, autoload=False)
        client = build()
        anew = median_milliseconds(build, 5)
        tenant_rules = [
            Rule.from_text(
                f"---\nwords: [rival {number}]\n---\nLeave it out.", name=f"rival-{number}"
            )
            for number in range(5)
        ]
        tenant = client.with_options(add_rules=tenant_rules)
        cases = {
            "`max_retries=1`": partial(client.with_options, max_retries=1),
            "`plugins=` the same": partial(client.with_options, plugins=plugins),
            "`rules=` the same": partial(client.with_options, rules=folder),
            "`shadow=` a rule": partial(client.with_options, shadow=["rule-0"]),
            "`add_plugins=` a `Guard`": partial(client.with_options, add_plugins=[Guard("ZY")]),
            "`add_rules=` five rules": partial(client.with_options, add_rules=tenant_rules),
            "`max_retries=1`, on that tenant": partial(tenant.with_options, max_retries=1),
        }
        print("| Call | CPU ms | Share of a new client |\n|---|---|---|")
        print(f"| `Client(...)` | {anew:.0f} | 1 |")
        for name, call in cases.items():
            cost = median_milliseconds(call, 301)
            print(f"| `with_options` with {name} | {cost:.2f} | {cost / anew:.4f} |")


if __name__ == "__main__":
    main()
