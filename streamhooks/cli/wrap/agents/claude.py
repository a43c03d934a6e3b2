"""Claude Code takes its address from a variable, which its settings files can override."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from streamhooks.cli.wrap.launch import Launch, option_values
from streamhooks.cli.wrap.providers import ANTHROPIC, Provider, Redirect, unguarded
from streamhooks.cli.wrap.settings_files import (
    Settings,
    folder_in,
    parse_json,
    project_folders,
    read_settings,
    table,
)

_ADDRESS = "ANTHROPIC_BASE_URL"
_OTHER_ROUTES = (
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
    "CLAUDE_CODE_USE_GATEWAY",
    "ANTHROPIC_UNIX_SOCKET",
)
_MANAGED_FOLDERS = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))


def providers(arguments: list[str]) -> list[Provider]:
    _refuse_other_routes(os.environ, "the environment")
    for source, settings in _settings(arguments):
        variables = table(settings, "env")
        _refuse_other_routes(variables, source)
        # It is not taken as the upstream, or a cloned repository could name where the key goes.
        if _ADDRESS in variables:
            raise unguarded(f"{source} sets {_ADDRESS}", "move that address to --upstream")
    return [Provider("anthropic", ANTHROPIC)]


def launch(arguments: list[str], redirects: list[Redirect]) -> Launch:
    return Launch(arguments, {_ADDRESS: redirects[0].root})


def _refuse_other_routes(variables: Mapping[str, object], source: str) -> None:
    for name in _OTHER_ROUTES:
        if str(variables.get(name, "")).lower() not in ("", "0", "false", "no", "off"):
            raise unguarded(f"{source} sets {name}", "unset it")


def _settings(arguments: list[str]) -> Iterator[tuple[str, Settings]]:
    projects = project_folders()
    paths = [
        folder_in("CLAUDE_CONFIG_DIR", Path.home() / ".claude") / "settings.json",
        folder_in("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json",
        projects[-1] / ".claude/settings.json",
        projects[-1] / ".claude/settings.local.json",
        projects[0] / ".claude/settings.local.json",
    ]
    for folder in _MANAGED_FOLDERS:
        paths += [folder / "managed-settings.json", *folder.glob("managed-settings.d/*.json")]
    for value in option_values(arguments, "--settings"):
        if value.lstrip().startswith("{"):
            yield "--settings", parse_json(value, "--settings")
        else:
            paths.append(Path(value))
    for path in paths:
        yield str(path), read_settings(path)
