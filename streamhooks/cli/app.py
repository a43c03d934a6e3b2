"""The commands, their options and their exit codes."""

from __future__ import annotations

import io
import os
import shlex
import sys
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import anyio
import typer

from streamhooks import limits
from streamhooks._util.files import read_bytes
from streamhooks.cli.check_command import check
from streamhooks.cli.display import show_json, show_text
from streamhooks.cli.exit_codes import EXIT_BLOCKED, EXIT_CONFIG, EXIT_FAILED
from streamhooks.cli.listing import list_plugins
from streamhooks.cli.options import (
    ClosingTagOption,
    FallbackOption,
    JsonOption,
    PluginOption,
    RewindOption,
    RulesOption,
    ShadowOption,
    SystemOption,
    TransportOption,
    WireOption,
)
from streamhooks.cli.scaffold import write_project
from streamhooks.cli.terminal import one_line
from streamhooks.client.async_client import Client, with_provider
from streamhooks.client.keywords import RunSettings
from streamhooks.errors import ConfigError, StreamAbortedError, StreamhooksError
from streamhooks.events import Event
from streamhooks.hooks.plugin_files import plugins_for
from streamhooks.loop.run import Run
from streamhooks.providers.captured import CapturedResponse, as_capture
from streamhooks.providers.local import DEFAULT_MODEL, LocalProvider
from streamhooks.providers.recording import Recorder, Recording, is_recording, open_for_recording

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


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
    shadow: ShadowOption = None,
    system: SystemOption = None,
    max_tokens: Annotated[int | None, typer.Option(help="The limit for each attempt.")] = None,
    record: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save the responses, blocked text too, for replay."),
    ] = None,
    rewind: RewindOption = "none",
    fallback: FallbackOption = None,
    closing_think_tag: ClosingTagOption = False,
    json: JsonOption = False,
) -> None:
    """Stream a reply through the plugins and rules.

    Exits with 1 if the run failed, 2 for a bad setting, and 3 if the reply was blocked.
    """
    client = Client(
        model,
        base_url=base_url,
        rules=rules,
        plugins=plugins_for(plugin or ()),
        shadow=shadow or (),
        think_tags="closing" if closing_think_tag else True,
        rewind=rewind,
        fallback=fallback,
    )
    if isinstance(client.provider, LocalProvider):
        from streamhooks.providers.local_model import hide_loading_progress

        hide_loading_progress()
    prompt = sys.stdin.read() if prompt == "-" else prompt
    append_only = _needs_append_only(json)
    settings = RunSettings(system=system, max_tokens=max_tokens, append_only=append_only)
    with ExitStack() as stack:
        streaming_client = client
        if record is not None:
            file = stack.enter_context(open_for_recording(record))
            recorder = Recorder(client.provider, file, append_only=append_only)
            streaming_client = with_provider(client, recorder)
        anyio.run(_show, client, streaming_client.stream(prompt, **settings), append_only, json)


@app.command()
def replay(
    file: Annotated[Path, typer.Argument(help="A recording, or the body of a response.")],
    wire: WireOption = None,
    rules: RulesOption = None,
    plugin: PluginOption = None,
    shadow: ShadowOption = None,
    rewind: RewindOption = "none",
    closing_think_tag: ClosingTagOption = False,
    json: JsonOption = False,
) -> None:
    """Run saved responses through the plugins and rules. Exits as `run` does."""
    data = as_capture(read_bytes(file))
    model: Recording | CapturedResponse
    if is_recording(data):
        model = Recording(file, data)
        # Its later responses either carry on or start over, and must be taken as they were meant.
        retries, append_only = len(model.responses) - 1, model.append_only
    elif wire is not None:
        model = CapturedResponse(file, data, wire)
        retries, append_only = 0, _needs_append_only(json)
    else:
        raise ConfigError(f"{file} is no recording; for the body of a response, name its --wire")
    client = Client(
        model,
        rules=rules,
        plugins=plugins_for(plugin or ()),
        shadow=shadow or (),
        max_retries=retries,
        think_tags="closing" if closing_think_tag else True,
        rewind=rewind,
    )
    anyio.run(
        _show, client, client.stream("(a replay)", append_only=append_only), append_only, json
    )


app.command()(check)


@app.command()
def new(name: Annotated[Path, typer.Argument(help="The plugin's name, and its folder.")]) -> None:
    """Write a plugin project, with its entry point and tests."""
    write_project(name)
    folder = one_line(shlex.quote(str(name)))
    print(f"Wrote {folder}. Next:\n\n  cd {folder}\n  pip install -e '.[test]'\n  pytest")


@app.command()
def serve(
    upstream: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[API=]URL",
            help="The root to which a client's path is added. Repeat it as openai=URL, "
            "anthropic=URL or gemini=URL for several vendors.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option("--model", "-m", metavar="PROVIDER:NAME", help="Serve this, not an upstream."),
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The model's address.")
    ] = None,
    rules: RulesOption = None,
    plugin: PluginOption = None,
    shadow: ShadowOption = None,
    rewind: RewindOption = "none",
    fallback: FallbackOption = None,
    prefill: Annotated[
        bool, typer.Option("--prefill", help="The upstream continues the assistant's last message.")
    ] = False,
    closing_think_tag: ClosingTagOption = False,
    transport: TransportOption = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Processes.")] = 1,
    api_key_env: Annotated[
        list[str] | None,
        typer.Option(metavar="[API=]VARIABLE", help="Send the key in it, and not the caller's."),
    ] = None,
    max_body_bytes: Annotated[int, typer.Option(min=1)] = limits.REQUEST_BYTES,
    keep_alive: Annotated[float, typer.Option(help="Seconds of quiet before one is sent.")] = 15,
    drain: Annotated[int, typer.Option(min=0, help="Seconds for open streams on SIGTERM.")] = 600,
) -> None:
    """Guard OpenAI, Anthropic and Gemini clients as a proxy.

    With STREAMHOOKS_TOKEN set, callers must present that token.
    """
    from streamhooks.proxy import serving  # imports starlette and uvicorn
    from streamhooks.proxy.upstreams import read_option

    settings = serving.Settings(
        upstream=read_option("--upstream", upstream or []),
        model=model,
        base_url=base_url,
        rules=rules or [],
        plugins=plugin or [],
        shadow=shadow or [],
        api_key_env=read_option("--api-key-env", api_key_env or []),
        max_body_bytes=max_body_bytes,
        keep_alive=keep_alive,
        rewind=rewind,
        fallback=fallback,
        prefill=prefill,
        transport=transport,
        think_tags="closing" if closing_think_tag else True,
    )
    serving.serve(settings, host=host, port=port, workers=workers, drain=drain)


# All that follows the agent's name is the agent's, even without `--`.
@app.command(context_settings={"allow_interspersed_args": False})
def wrap(
    command: Annotated[
        list[str], typer.Argument(metavar="-- AGENT ...", help="The program and its arguments.")
    ],
    rules: RulesOption = None,
    plugin: PluginOption = None,
    shadow: ShadowOption = None,
    upstream: Annotated[
        str | None, typer.Option(metavar="URL", help="The root to use in place of the vendor's.")
    ] = None,
    rewind: RewindOption = "none",
    fallback: FallbackOption = None,
    transport: TransportOption = None,
    log: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add the proxy's log to this file.")
    ] = None,
) -> None:
    """Run a coding agent behind a proxy of its own, and say what fired.

    Exits as the agent does, or with 2 if the agent is set up to go round the proxy.
    """
    from streamhooks.cli.wrap.command import wrap_program  # imports starlette and uvicorn

    wrap_program(
        command,
        rules=rules or [],
        plugins=plugin or [],
        shadow=shadow or [],
        upstream=upstream,
        rewind=rewind,
        fallback=fallback,
        transport=transport,
        log=log,
    )


@app.command()
def plugins() -> None:
    """List the installed plugins. One that is off runs only when it is named."""
    failures = list_plugins()
    for failure in failures:
        _report(failure)
    raise typer.Exit(EXIT_CONFIG if failures else 0)


def _needs_append_only(json: bool) -> bool:
    """A reader of JSON sees the retry event, and a person the notice. A pipe takes nothing back."""
    return not (json or sys.stdout.isatty())


async def _show(client: Client, run: Run[Event], append_only: bool, json: bool) -> None:
    async with client, run:
        if json:
            await show_json(run)
        else:
            await show_text(run, terminal=sys.stdout.isatty(), append_only=append_only)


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
