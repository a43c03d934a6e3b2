"""Runs a program as if the shell had started it: same terminal, same signals, same exit code."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NoReturn


def _signals(*names: str) -> list[int]:
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


_FROM_KEYS = _signals("SIGINT", "SIGQUIT", "SIGTSTP")
_FROM_PROCESSES = _signals("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_POLL_SECONDS = 0.05


def run_child(command: list[str], environment: Mapping[str, str]) -> int:
    """Its exit code, or minus the signal that ended it. Raises `OSError` if it cannot start."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if child is None:
            early.append(number)
        # The terminal sends a key's signal to both of us, and many agents quit on a second Ctrl-C.
        elif not (number in _FROM_KEYS and _has_the_terminal()):
            with suppress(ProcessLookupError):
                os.kill(child.pid, number)

    with _handling([*_FROM_KEYS, *_FROM_PROCESSES], pass_on):
        # Python's own descriptors are not inherited, so those left open are the caller's.
        child = subprocess.Popen(command, env=environment, close_fds=False)
        for number in early:
            os.kill(child.pid, number)
        child.returncode = _wait(child)
        return child.returncode


def exit_like(code: int) -> NoReturn:
    """A shell leaves a loop on Ctrl-C only if the command died of the signal itself."""
    if -code in _signals("SIGINT", "SIGTERM", "SIGHUP"):
        signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    sys.exit(code if code >= 0 else 128 - code)


def _wait(child: subprocess.Popen[bytes]) -> int:
    if sys.platform == "win32":
        return child.wait()
    while True:
        # A signal that the system hands to the proxy's thread would not end a blocking wait, and
        # Python runs our handler only once this thread is awake.
        changed, status = os.waitpid(child.pid, os.WUNTRACED | os.WNOHANG)
        if not changed:
            time.sleep(_POLL_SECONDS)
            continue
        if not os.WIFSTOPPED(status):
            return os.waitstatus_to_exitcode(status)
        # The shell watches this process, so it must stop too for the prompt to come back.
        if os.WSTOPSIG(status) == signal.SIGTSTP or _has_the_terminal():
            signal.raise_signal(signal.SIGSTOP)
            os.kill(child.pid, signal.SIGCONT)


def _has_the_terminal() -> bool:
    if sys.platform == "win32":
        return True
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


@contextmanager
def _handling(numbers: list[int], handler: Callable[[int, object], None]) -> Iterator[None]:
    # What is ignored, as under nohup, is left so, and then the child ignores it too.
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
