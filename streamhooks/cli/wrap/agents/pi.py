"""pi has no option for an address, so it is given an extension for this one run."""

from __future__ import annotations

import json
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
from streamhooks.cli.wrap.settings_files import Settings, folder_in, read_settings, table

_EXTENSION = Path(__file__).with_name("pi_extension.js")
_BUILT_IN = {"anthropic": ANTHROPIC, "openai": OPENAI, "google": GEMINI}
_APIS = {
    "anthropic-messages": ANTHROPIC,
    "openai-completions": OPENAI,
    "openai-responses": OPENAI,
    "google-generative-ai": GEMINI,
}
# These call no model, and would be taken for a prompt if an option came before them.
_SUBCOMMANDS = ("config", "install", "list", "remove", "uninstall", "update")


def providers(arguments: list[str]) -> list[Provider]:
    folder = folder_in("PI_CODING_AGENT_DIR", Path.home() / ".pi/agent")
    own = table(read_settings(folder / "models.json"), "providers")
    found = [
        provider for name in {**_BUILT_IN, **own} if (provider := _provider(name, table(own, name)))
    ]
    guarded = [provider.name for provider in found]
    # A provider that is chosen in any other way is refused by the extension.
    for name in option_values(arguments, "--provider"):
        if name not in guarded:
            remedy = f"choose one of these: {', '.join(guarded)}"
            raise unguarded(f"the provider {name} cannot be guarded", remedy)
    return found


def launch(arguments: list[str], redirects: list[Redirect]) -> Launch:
    if arguments and arguments[0] in _SUBCOMMANDS:
        return Launch(arguments)
    addresses = {
        r.provider.name: r.root if r.provider.api is ANTHROPIC else r.versioned for r in redirects
    }
    variables = {"STREAMHOOKS_PI_ADDRESSES": json.dumps(addresses)}
    return Launch(["--extension", str(_EXTENSION), *arguments], variables)


def _provider(name: str, settings: Settings) -> Provider | None:
    api = _APIS.get(str(settings["api"])) if "api" in settings else _BUILT_IN.get(name)
    address = settings.get("baseUrl")
    # A provider gets one address, so a model with its own would be sent to the wrong server.
    models = map(table, settings.get("models") or [])
    if api is None or any(model.get("baseUrl", address) != address for model in models):
        return None
    if address is None:
        return Provider(name, api) if name in _BUILT_IN else None
    fits = api is ANTHROPIC or has_version(address, api)
    return Provider(name, api, str(address)) if fits else None
