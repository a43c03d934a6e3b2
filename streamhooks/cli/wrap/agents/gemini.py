"""Gemini CLI takes its address from a variable, but only when it signs in with an API key."""

from __future__ import annotations

import os
from pathlib import Path

from streamhooks.cli.wrap.launch import Launch
from streamhooks.cli.wrap.providers import GEMINI, Provider, Redirect, unguarded
from streamhooks.cli.wrap.settings_files import folder_in, read_settings, table
from streamhooks.errors import ConfigError

_WITH_KEY = "gemini-api-key"
_SYSTEM_FOLDERS = (Path("/etc/gemini-cli"), Path("/Library/Application Support/GeminiCli"))


def providers(arguments: list[str]) -> list[Provider]:
    users = folder_in("GEMINI_CLI_HOME", Path.home()) / ".gemini/settings.json"
    paths = [users, Path.cwd() / ".gemini/settings.json"]
    paths += [folder / "settings.json" for folder in _SYSTEM_FOLDERS]
    if named := os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH"):
        paths.append(Path(named))
    # Every file must agree, since which of them count depends on whether the folder is trusted.
    chosen = {
        path: method
        for path in paths
        if (method := table(read_settings(path), "security", "auth").get("selectedType"))
    }
    remedy = f'set security.auth.selectedType to "{_WITH_KEY}"'
    for path, method in chosen.items():
        if method != _WITH_KEY:
            raise unguarded(f"{path} signs in with {method}", remedy)
    if not chosen:  # no variable or option can choose it for one run
        raise ConfigError(f"Gemini CLI uses the proxy only with an API key; {remedy} in {users}")
    return [Provider("gemini", GEMINI)]


def launch(arguments: list[str], redirects: list[Redirect]) -> Launch:
    return Launch(arguments, {"GOOGLE_GEMINI_BASE_URL": redirects[0].root})
