"""Any other program gets the variables that the vendors' SDKs read."""

from __future__ import annotations

from streamhooks.cli.wrap.launch import Launch
from streamhooks.cli.wrap.providers import ANTHROPIC, GEMINI, OPENAI, Provider, Redirect


def providers(arguments: list[str]) -> list[Provider]:
    return [
        Provider("anthropic", ANTHROPIC),
        Provider("openai", OPENAI),
        Provider("gemini", GEMINI),
    ]


def launch(arguments: list[str], redirects: list[Redirect]) -> Launch:
    variables = {
        variable: redirect.versioned if redirect.provider.api is OPENAI else redirect.root
        for redirect in redirects
        for variable in redirect.provider.api.variables
    }
    return Launch(arguments, variables)
