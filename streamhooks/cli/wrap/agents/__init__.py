"""All that differs by agent. To add one, write a module here and give it a row in the table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath

from streamhooks.cli.wrap.agents import claude, codex, gemini, opencode, other, pi
from streamhooks.cli.wrap.launch import Launch
from streamhooks.cli.wrap.providers import Provider, Redirect


@dataclass(frozen=True, slots=True)
class Agent:
    """Both functions take the agent's arguments.

    `providers` finds what it may call, and raises `ConfigError` if it is set up to go round the
    proxy. `launch` points it at the proxy for each of them.
    """

    providers: Callable[[list[str]], list[Provider]]
    launch: Callable[[list[str], list[Redirect]], Launch]


_BY_PROGRAM = {
    "claude": Agent(claude.providers, claude.launch),
    "codex": Agent(codex.providers, codex.launch),
    "gemini": Agent(gemini.providers, gemini.launch),
    "opencode": Agent(opencode.providers, opencode.launch),
    "pi": Agent(pi.providers, pi.launch),
}
_OTHER = Agent(other.providers, other.launch)


def agent_for(program: str) -> Agent:
    return _BY_PROGRAM.get(PurePath(program).stem.lower(), _OTHER)
