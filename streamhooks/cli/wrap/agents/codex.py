"""Codex takes its address from `-c`, which wins over its settings files."""

from __future__ import annotations

import json
import re
from pathlib import Path

from streamhooks.cli.wrap.launch import Launch, option_values
from streamhooks.cli.wrap.providers import OPENAI, Provider, Redirect, has_version, unguarded
from streamhooks.cli.wrap.settings_files import Settings, folder_in, merged, read_settings, table

_BUILT_IN = "openai"
_SYSTEM_FILE = Path("/etc/codex/config.toml")


def providers(arguments: list[str]) -> list[Provider]:
    if "--oss" in arguments or option_values(arguments, "--remote"):
        raise unguarded("--oss and --remote choose a server of their own", "leave them out")
    overrides = _overrides(arguments)
    settings = _settings(arguments)
    name = overrides.get("model_provider") or str(settings.get("model_provider", _BUILT_IN))
    for key in (_address_key(name), f"model_providers.{name}", "model_providers"):
        if key in overrides:  # it would come after ours, and win
            raise unguarded(f"-c sets {key}", "give the address with --upstream")
    if name == _BUILT_IN:
        address = settings.get("openai_base_url")
        if address is None:
            return [Provider(name, OPENAI)]
    else:
        address = table(settings, "model_providers", name).get("base_url")
    if not has_version(address, OPENAI) or not re.fullmatch(r"[\w-]+", name):
        remedy = "choose one with a plain name and a base_url that ends with /v1"
        raise unguarded(f"the provider {name} cannot be guarded", remedy)
    return [Provider(name, OPENAI, address)]


def launch(arguments: list[str], redirects: list[Redirect]) -> Launch:
    (redirect,) = redirects
    name = redirect.provider.name
    # The provider is named too, in case a file that was not read here chooses another.
    ours = {"model_provider": name, _address_key(name): redirect.versioned}
    options = [word for key, value in ours.items() for word in ("-c", f"{key}={json.dumps(value)}")]
    return Launch([*options, *arguments])


def _address_key(provider: str) -> str:
    return "openai_base_url" if provider == _BUILT_IN else f"model_providers.{provider}.base_url"


def _overrides(arguments: list[str]) -> dict[str, str]:
    pairs = (option.partition("=") for option in option_values(arguments, "-c", "--config"))
    return {key.strip(): value.strip(" \"'") for key, _, value in pairs}


def _settings(arguments: list[str]) -> Settings:
    home = folder_in("CODEX_HOME", Path.home() / ".codex")
    layers = [read_settings(_SYSTEM_FILE)]
    if "--ignore-user-config" not in arguments:
        layers.append(read_settings(home / "config.toml"))
    for profile in option_values(arguments, "-p", "--profile"):
        layers.append(read_settings(home / f"{profile}.config.toml"))
    return merged(layers)
