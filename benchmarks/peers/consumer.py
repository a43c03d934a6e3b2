"""A running contestant, as the measures see it: play it a reply, and learn what it showed."""

from __future__ import annotations

import json
import os
import pkgutil
import select
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchmarks.peers.adapters import Channel
from benchmarks.peers.contestants import Contestant
from benchmarks.peers.environments import CannotRun, last_line, variables
from benchmarks.peers.quiet import wait_for_quiet
from benchmarks.peers.replies import Reply
from benchmarks.peers.upstream import Play, Upstream
from benchmarks.processes import free_port, listening

REPLY_SECONDS = 180


@dataclass(frozen=True)
class Outcome:
    server: Play
    pieces: list[tuple[float, Channel, str]]  # with the time at which each was shown
    error: str | None
    cpu: float
    ended: float

    def shown(self, channel: Channel = "text") -> str:
        return "".join(text for _, where, text in self.pieces if where == channel)


@dataclass(frozen=True)
class Consumer:
    upstream: Upstream
    worker: subprocess.Popen[bytes]
    proxy: list[psutil.Process]
    log: Path

    def play(self, reply: Reply) -> Outcome:
        pids = [self.worker.pid, *(process.pid for process in self.proxy)]
        self.upstream.begin(Play(reply, pids))
        before = self._proxy_cpu()
        report = self._ask()
        play = self.upstream.end()
        wait_for_quiet(pids)
        if self.proxy:
            report["cpu"] = self._proxy_cpu() - before
        return Outcome(play, **report)

    def _ask(self) -> dict[str, Any]:
        orders, reports = self.worker.stdin, self.worker.stdout
        assert orders is not None
        assert reports is not None
        os.write(orders.fileno(), b"\n")
        if not select.select([reports], [], [], REPLY_SECONDS)[0]:
            raise CannotRun(f"no reply within {REPLY_SECONDS} s")
        if not (line := reports.readline()):
            self.worker.wait(REPLY_SECONDS)  # for the end of its traceback
            raise CannotRun(f"it exited: {last_line(self.log.read_text(errors='replace'))}")
        return dict(json.loads(line))

    def _proxy_cpu(self) -> float:
        times = [process.cpu_times() for process in self.proxy]
        return sum(each.user + each.system for each in times)


@contextmanager
def running(contestant: Contestant, python: Path, upstream: Upstream) -> Iterator[Consumer]:
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        log = home / "log"
        output = stack.enter_context(log.open("ab"))
        options: dict[str, Any] = {
            "cwd": home,
            "env": variables(home, upstream.url),
            "stderr": output,
        }
        adapter, url, proxy = contestant.adapter, upstream.url, []
        if contestant.proxy:
            port = free_port()
            command = pkgutil.resolve_name(f"benchmarks.peers.adapters.{adapter}")
            try:
                server = stack.enter_context(
                    listening(port, *command(python, url, port, home), stdout=output, **options)
                )
            except SystemExit:
                reason = last_line(log.read_text(errors="replace"))
                raise CannotRun(f"it did not start: {reason}") from None
            # Its graceful shutdown could wait for a stream that a failed measure left open.
            stack.callback(server.kill)
            parent = psutil.Process(server.pid)
            proxy = [parent, *parent.children(recursive=True)]
            python, adapter, url = Path(sys.executable), "bare:streamed", f"http://127.0.0.1:{port}"
        worker = stack.enter_context(
            subprocess.Popen(
                [python, "-m", "benchmarks.peers.worker", adapter, f"{url}/v1"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                **options,
            )
        )
        stack.callback(worker.kill)
        yield Consumer(upstream, worker, proxy, log)
