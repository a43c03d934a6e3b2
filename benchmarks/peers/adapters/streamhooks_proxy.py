"""`streamhooks serve` with one worker, and one rule on all three channels, which retries."""

from __future__ import annotations

from pathlib import Path

from benchmarks.peers.adapters import CORRECTION, PATTERN


def command(python: Path, upstream: str, port: int, folder: Path) -> list[object]:
    rule = folder / "key.md"
    rule.write_text(
        f"---\ncondition: '{PATTERN}'\nscope: text, thinking, tool\n---\n{CORRECTION}\n"
    )
    options = ["--upstream", upstream, "-r", rule, "--host", "127.0.0.1", "--port", port]
    return [python.with_name("streamhooks"), "serve", *options]
