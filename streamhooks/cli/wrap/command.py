"""The steps of `streamhooks wrap`, in order."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import streamhooks.proxy  # noqa: F401  (it names the extra to install, if that is missing)
from streamhooks.cli.terminal import one_line
from streamhooks.cli.wrap.agents import agent_for
from streamhooks.cli.wrap.child import exit_like, run_child
from streamhooks.cli.wrap.logs import captured_log
from streamhooks.cli.wrap.providers import Redirect
from streamhooks.cli.wrap.server import serving
from streamhooks.cli.wrap.summary import Summary
from streamhooks.client.async_client import Client
from streamhooks.client.plugin_setup import WithDefaults
from streamhooks.errors import ConfigError
from streamhooks.hooks.plugin_files import plugins_for
from streamhooks.loop.options import Rewind
from streamhooks.providers.pool import TransportName

# As in a shell.
_EXIT_CANNOT_RUN = 126
_EXIT_NOT_FOUND = 127


def wrap_program(
    command: list[str],
    *,
    rules: list[str],
    plugins: list[str],
    shadow: list[str],
    upstream: str | None,
    rewind: Rewind,
    fallback: str | None,
    transport: TransportName | None,
    log: Path | None,
) -> NoReturn:
    program, *arguments = command
    agent = agent_for(program)
    providers = agent.providers(arguments)
    if upstream is not None:
        providers = [provider.at(upstream) for provider in providers]
    summary = Summary()
    with captured_log(log) as warnings:
        listed = [*_with_masking(plugins_for(plugins)), summary]
        client = Client(
            rules=rules,
            plugins=listed,
            shadow=shadow,
            rewind=rewind,
            fallback=fallback,
            transport=transport,
        )
        if client.plugin_names == [summary.name]:
            raise ConfigError("nothing would be checked; give rules with -r, or a plugin with -p")
        with serving(client, providers) as url:
            launch = agent.launch(arguments, [Redirect(provider, url) for provider in providers])
            if launch.notice:
                _say(f"streamhooks: {one_line(launch.notice)}")
            environment = {**os.environ, **_loopback_direct(), **launch.variables}
            try:
                code = run_child([program, *launch.arguments], environment)
            except OSError as error:
                _say(f"streamhooks: cannot run {one_line(program)}: {error.strerror}")
                is_missing = isinstance(error, FileNotFoundError)
                sys.exit(_EXIT_NOT_FOUND if is_missing else _EXIT_CANNOT_RUN)
    for line in summary.lines(Path(program).name, warnings):
        _say(line)
    exit_like(code)


def _with_masking(plugins: list[object]) -> list[object]:
    """An agent reads files that hold keys, so `secrets` masks unless its settings say otherwise."""
    masking = WithDefaults("secrets", {"mask": True})
    return [masking if plugin == "secrets" else plugin for plugin in plugins]


def _loopback_direct() -> dict[str, str]:
    """Or an agent would hand its requests to the HTTP proxy that the environment names."""
    variables = {}
    for name, other in (("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")):
        hosts = os.environ.get(name) or os.environ.get(other, "")
        variables[name] = hosts if hosts == "*" else f"{hosts},127.0.0.1".lstrip(",")
    return variables


def _say(line: str) -> None:
    with suppress(OSError):  # the terminal may be gone, and the agent's exit code still counts
        print(line, file=sys.stderr, flush=True)
