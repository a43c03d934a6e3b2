"""The programs that run other commands, such as `sudo`, `xargs` and `bash -c`."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from streamhooks.calls.command import Command, git_subcommand
from streamhooks.calls.options import Options

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SHELLS = {"ash", "bash", "csh", "dash", "fish", "ksh", "sh", "tcsh", "zsh", "$SHELL", "${SHELL}"}
_SHELL_OPTIONS = Options("oO", "rcfile init-file")
_SU_OPTIONS = Options("cgGsuw", "command group shell user")
_PYTHON_OPTIONS = Options("cmWX")
_FIND_ACTIONS = {"-exec", "-execdir", "-ok", "-okdir"}


@dataclass(frozen=True, slots=True)
class _Wrapper:
    options: Options = field(default_factory=Options)
    operands: int = 0
    """How many words come between the options and the command, as the duration of `timeout`."""
    script_options: tuple[str, ...] = ()
    """Options whose value is a script."""
    idle_options: tuple[str, ...] = ()
    """With one of these the command is only looked up."""
    joins: bool = False
    """Whether the words are joined and given to a shell."""


_CONTAINER_EXEC = _Wrapper(Options("euw", "env env-file user workdir detach-keys index"), 1)
_NPX = _Wrapper(Options("cpw", "call package workspace"), script_options=("c", "call"))
_UV_RUN = _Wrapper(
    Options("pw", "with python project directory package extra group env-file from index")
)
_CONDA_RUN = _Wrapper(Options("np", "name prefix cwd"))
_WRAPPERS = {
    "builtin": _Wrapper(),
    "bundle exec": _Wrapper(),
    "bunx": _NPX,
    "busybox": _Wrapper(),
    "caffeinate": _Wrapper(Options("tw")),
    "chroot": _Wrapper(Options("", "userspec groups"), 1),
    "chrt": _Wrapper(operands=1),
    "command": _Wrapper(idle_options=("v", "V")),
    "conda run": _CONDA_RUN,
    "coproc": _Wrapper(),
    "doas": _Wrapper(Options("Cu")),
    "docker compose exec": _CONTAINER_EXEC,
    "docker exec": _CONTAINER_EXEC,
    "env": _Wrapper(
        Options("CPSu", "chdir split-string unset"), script_options=("S", "split-string")
    ),
    "eval": _Wrapper(joins=True),
    "exec": _Wrapper(Options("a")),
    "flock": _Wrapper(
        Options("cEw", "command conflict-exit-code timeout"), 1, script_options=("c", "command")
    ),
    "ionice": _Wrapper(Options("cn", "class classdata")),
    "micromamba run": _CONDA_RUN,
    "nice": _Wrapper(Options("n", "adjustment")),
    "nohup": _Wrapper(),
    "npm exec": _NPX,
    "npx": _NPX,
    "parallel": _Wrapper(Options("aCdIjLNnPS", "jobs colsep delimiter joblog"), joins=True),
    "pipenv run": _Wrapper(),
    "pnpm dlx": _Wrapper(),
    "pnpm exec": _Wrapper(),
    "podman exec": _CONTAINER_EXEC,
    "poetry run": _Wrapper(),
    "setsid": _Wrapper(),
    "ssh": _Wrapper(Options("BbcDEeFIiJLlmOoPpQRSWw"), 1, joins=True),
    "sshpass": _Wrapper(Options("dfpP")),
    "stdbuf": _Wrapper(Options("eio", "error input output")),
    "strace": _Wrapper(Options("eEopPsu")),
    "sudo": _Wrapper(
        Options("CDghpRrTtUu", "chdir chroot close-from group host prompt role type user"),
        idle_options=("l", "list", "e", "edit"),
    ),
    "taskset": _Wrapper(operands=1),
    "time": _Wrapper(Options("fo", "format output")),
    "timeout": _Wrapper(Options("ks", "kill-after signal"), 1),
    "unbuffer": _Wrapper(),
    "uv run": _UV_RUN,
    "uvx": _UV_RUN,
    "watch": _Wrapper(Options("n", "interval"), joins=True),
    "xargs": _Wrapper(
        Options("adEIJLnPRSs", "arg-file delimiter max-args max-chars max-procs"),
    ),
    "yarn exec": _Wrapper(),
}


def commands_run_by(command: Command, stdin: str) -> Iterator[Command | str]:
    """What `command` runs in its turn. A string is a script for a shell."""
    program, words = command.program, list(command.argv[1:])
    if program in _SHELLS:
        yield from _shell(words, stdin)
    elif program in ("su", "runuser"):
        yield from _su(words, stdin)
    elif program == "find":
        yield from _find(words)
    elif program == "trap":
        yield from Options().split(words)[1][:1]
    elif program in ("source", ".") and words[:1] == ["/dev/stdin"]:
        yield stdin
    elif program == "git" and (subcommand := git_subcommand(command))[:1] == ["submodule"]:
        if "foreach" in subcommand:
            yield " ".join(Options().split(subcommand[subcommand.index("foreach") + 1 :])[1])
    elif program == "kubectl" and "exec" in words and "--" in words:
        yield Command(tuple(words[words.index("--") + 1 :]))
    elif re.fullmatch(r"python[\d.]*", program):
        yield from _python_module(words)
    else:
        for length in range(min(len(words), 2) + 1):
            if wrapper := _WRAPPERS.get(" ".join([program, *words[:length]])):
                yield from _wrapped(program, wrapper, words[length:], stdin)
                break


def _wrapped(
    program: str, wrapper: _Wrapper, given: list[str], stdin: str
) -> Iterator[Command | str]:
    options, words = wrapper.options.split(given)
    if program == "env" and "S" in options and "-S" in given[:-1]:
        words = given[given.index("-S") + 2 :]  # these are the command's, even if they are flags
    if wrapper.operands:
        later_options, words = wrapper.options.split(words[wrapper.operands :])
        options |= later_options
    if any(name in options for name in wrapper.idle_options):
        return
    for name in wrapper.script_options:
        if name in options:
            yield f"{options[name]} {shlex.join(words)}"
            return
    if not words:
        if program in ("ssh", "sudo", "parallel"):
            yield stdin
    elif wrapper.joins:
        yield " ".join(words)
    else:
        start = next((at for at, word in enumerate(words) if not _ASSIGNMENT.match(word)), 0)
        more = stdin.split() if program == "xargs" else []
        yield Command((*words[start:], *more))


def _shell(words: list[str], stdin: str) -> Iterator[str]:
    options, operands = _SHELL_OPTIONS.split([re.sub(r"^\+(?=\w+$)", "-", word) for word in words])
    if "n" in options:  # only checks the syntax
        return
    if "c" in options:
        yield from operands[:1]
        if operands and re.search(r"\$\{?@", operands[0]):
            yield re.sub(r'"?\$\{?@\}?"?', lambda _: shlex.join(operands[2:]), operands[0], count=1)
    elif "s" in options or operands[:1] in ([], ["/dev/stdin"]):
        yield stdin


def _su(words: list[str], stdin: str) -> Iterator[Command | str]:
    options, operands = _SU_OPTIONS.split(words)
    if "u" in options:
        yield Command(tuple(operands))
        return
    options |= _SU_OPTIONS.split(operands[1:])[0]
    yield options.get("c") or options.get("command") or stdin


def _find(words: list[str]) -> Iterator[Command]:
    remaining = iter(words)
    for word in remaining:
        if word not in _FIND_ACTIONS:
            continue
        argv: list[str] = []
        for argument in remaining:
            if argument == ";" or (argument == "+" and argv[-1:] == ["{}"]):
                break
            argv.append(argument)
        yield Command(tuple(argv))


def _python_module(words: list[str]) -> Iterator[Command]:
    """`python -m pip install` is `pip install`."""
    if "-m" in words:
        at = words.index("-m")
        options, operands = _PYTHON_OPTIONS.split(words[:at])
        if not operands and "c" not in options:
            yield Command(tuple(words[at + 1 :]))
