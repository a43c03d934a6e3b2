"""The commands, their options and their exit codes."""

from __future__ import annotations

import io
import os
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import anyio
import typer

from streamhooks.cli.display import show_json, show_text
from streamhooks.cli.listing import list_plugins
from streamhooks.cli.plugin_files import plugins_for
from streamhooks.cli.terminal import one_line
from streamhooks.client import Client, RunSettings
from streamhooks.errors import ConfigError, StreamAbortedError, StreamhooksError
from streamhooks.providers.captured import CapturedResponse
from streamhooks.providers.local import DEFAULT_MODEL, LocalProvider
from streamhooks.wires import WIRE_NAMES

EXIT_FAILED = 1
EXIT_CONFIG = 2
EXIT_BLOCKED = 3

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

RulesOption = Annotated[
    list[str] | None,
    typer.Option("--rules", "-r", metavar="PATH", help="A rule file or a folder. Repeatable."),
]
PluginOption = Annotated[
    list[str] | None,
    typer.Option(
        "--plugin", "-p", metavar="PLUGIN", help="An installed name or a .py file. Repeatable."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one event a line.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(version("streamhooks"))
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Enforce policy inside an LLM's stream."""


@app.command()
def run(
    prompt: Annotated[str, typer.Argument(help="What to ask, or - to read it from stdin.")],
    model: Annotated[
        str,
        typer.Option("--model", "-m", envvar="STREAMHOOKS_MODEL", metavar="PROVIDER:NAME"),
    ] = DEFAULT_MODEL,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The provider's address.")
    ] = None,
    rules: RulesOption = None,
    plugin: PluginOption = None,
    system: Annotated[str | None, typer.Option(help="A system prompt.")] = None,
    max_tokens: Annotated[int | None, typer.Option(help="The limit for each attempt.")] = None,
    json: JsonOption = False,
) -> None:
    """Stream a reply through the plugins and rules.

    Exits with 1 if the run failed, 2 for a bad setting, and 3 if the reply was blocked.
    """
    client = Client(model, base_url=base_url, rules=rules, plugins=_plugins(plugin))
    if isinstance(client.provider, LocalProvider):
        from streamhooks.providers.local_model import hide_loading_progress

        hide_loading_progress()
    prompt = sys.stdin.read() if prompt == "-" else prompt
    anyio.run(_show, client, prompt, RunSettings(system=system, max_tokens=max_tokens), json)


@app.command()
def replay(
    file: Annotated[Path, typer.Argument(help="The body of a response, streamed or whole.")],
    wire: Annotated[str, typer.Option(help=f"Its format: {', '.join(WIRE_NAMES)}.")],
    rules: RulesOption = None,
    plugin: PluginOption = None,
    json: JsonOption = False,
) -> None:
    """Run a captured response through the plugins and rules. Exits as `run` does."""
    response = CapturedResponse(file, wire)
    client = Client(response, rules=rules, plugins=_plugins(plugin), max_retries=0)
    anyio.run(_show, client, "(a captured response)", RunSettings(), json)


@app.command()
def plugins() -> None:
    """List the installed plugins. One that is off runs only when it is named."""
    failures = list_plugins()
    for failure in failures:
        _report(failure)
    raise typer.Exit(EXIT_CONFIG if failures else 0)


def _plugins(options: list[str] | None) -> list[object]:
    return [plugin for option in options or () for plugin in plugins_for(option)]


async def _show(client: Client, prompt: str, settings: RunSettings, json: bool) -> None:
    terminal = sys.stdout.isatty()
    # A reader of JSON sees the retry event, and a person the notice. A pipe takes nothing back.
    settings["append_only"] = not (terminal or json)
    async with client, client.stream(prompt, **settings) as run:
        await (show_json(run) if json else show_text(run, terminal=terminal))


def _report(error: Exception) -> None:
    print(f"streamhooks: {one_line(str(error))}", file=sys.stderr)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="streamhooks")
    except StreamhooksError as error:
        _report(error)
        codes = {ConfigError: EXIT_CONFIG, StreamAbortedError: EXIT_BLOCKED}
        sys.exit(codes.get(type(error), EXIT_FAILED))
    except (OSError, UnicodeError) as error:  # stdin or stdout
        _report(error)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python's last flush fails again
        sys.exit(EXIT_FAILED)
