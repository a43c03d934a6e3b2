"""opencode takes settings from a variable, which wins over its files.

They point each provider that can be guarded at the proxy, and turn the others off.
"""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

from streamhooks.cli.wrap.launch import Launch, option_values
from streamhooks.cli.wrap.providers import (
    ANTHROPIC,
    GEMINI,
    OPENAI,
    Provider,
    Redirect,
    has_version,
    unguarded,
)
from streamhooks.cli.wrap.settings_files import (
    Settings,
    folder_in,
    merged,
    parse_json,
    project_folders,
    read_settings,
    table,
)

_INLINE = "OPENCODE_CONFIG_CONTENT"
_BUILT_IN = {"anthropic": ANTHROPIC, "openai": OPENAI, "google": GEMINI}
_DEFAULT_PACKAGE = "@ai-sdk/openai-compatible"
_PACKAGES = {_DEFAULT_PACKAGE: OPENAI} | {f"@ai-sdk/{name}": api for name, api in _BUILT_IN.items()}


def providers(arguments: list[str]) -> list[Provider]:
    if "attach" in arguments[:1] or option_values(arguments, "--attach"):
        raise unguarded("opencode is to attach to a running server", "wrap `opencode serve`")
    settings = _settings()
    names = settings.get("enabled_providers") or {**_BUILT_IN, **table(settings, "provider")}
    found = [
        provider
        for name in map(str, names)
        if not _has_subscription(name)
        and (provider := _provider(name, table(settings, "provider", name)))
    ]
    guarded = [provider.name for provider in found]
    for model in option_values(arguments, "-m", "--model") or [str(settings.get("model", ""))]:
        name = model.partition("/")[0]
        if model and name not in guarded:
            remedy = f"choose a model of one of these: {', '.join(guarded)}"
            raise unguarded(f"the provider {name} cannot be guarded", remedy)
    if not found:
        raise unguarded("no enabled provider can be guarded", "enable one that can")
    return found


def launch(arguments: list[str], redirects: list[Redirect]) -> Launch:
    addresses = {r.provider.name: {"options": {"baseURL": r.versioned}} for r in redirects}
    ours = {"provider": addresses, "enabled_providers": list(addresses)}
    notice = f"guarding {', '.join(addresses)}; every other provider is off for this run"
    return Launch(arguments, {_INLINE: json.dumps(merged([_inline_settings(), ours]))}, notice)


def _provider(name: str, settings: Settings) -> Provider | None:
    api = _PACKAGES.get(str(settings.get("npm", _DEFAULT_PACKAGE)))
    if "npm" not in settings:
        api = _BUILT_IN.get(name, api)
    address = table(settings, "options").get("baseURL")
    if api is None:
        return None
    if address is None:
        return Provider(name, api) if name in _BUILT_IN else None
    address = re.sub(r"\{env:(\w+)\}", lambda found: os.environ.get(found[1], ""), str(address))
    return Provider(name, api, address) if has_version(address, api) else None


def _has_subscription(name: str) -> bool:
    """With such a login, a plugin of opencode's chooses the address, whatever the settings say."""
    data = folder_in("XDG_DATA_HOME", Path.home() / ".local/share")
    return table(read_settings(data / "opencode/auth.json"), name).get("type") == "oauth"


def _settings() -> Settings:
    def files_in(*folders: Path) -> list[Path]:
        return [folder / name for folder in folders for name in ("opencode.json", "opencode.jsonc")]

    users = folder_in("XDG_CONFIG_HOME", Path.home() / ".config") / "opencode"
    paths = [users / "config.json", *files_in(users)]
    if named := os.environ.get("OPENCODE_CONFIG"):
        paths.append(Path(named))
    projects = project_folders()
    paths += files_in(*projects, *(folder / ".opencode" for folder in (*projects, Path.home())))
    if named := os.environ.get("OPENCODE_CONFIG_DIR"):
        paths += files_in(Path(named))
    return merged([*map(read_settings, paths), _inline_settings()])


def _inline_settings() -> Settings:
    return parse_json(os.environ.get(_INLINE, ""), _INLINE)
