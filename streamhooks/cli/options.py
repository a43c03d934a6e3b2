"""The options that several commands share."""

from __future__ import annotations

from typing import Annotated

import typer

from streamhooks.loop.options import Rewind
from streamhooks.providers.pool import TransportName
from streamhooks.wires import WIRE_NAMES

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
ShadowOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A plugin or rule to record, not enforce. Repeatable."),
]
WireOption = Annotated[
    str | None, typer.Option(help=f"The format of a response's body: {', '.join(WIRE_NAMES)}.")
]
RewindOption = Annotated[
    Rewind, typer.Option(help="How much text waits, so that a retry can start from a boundary.")
]
FallbackOption = Annotated[
    str | None, typer.Option(metavar="TEXT", help="End a blocked reply with this, not an error.")
]
TransportOption = Annotated[
    TransportName | None,
    typer.Option(help="What carries requests upstream. aiohttp is an extra, and takes less CPU."),
]
ClosingTagOption = Annotated[
    bool, typer.Option("--closing-think-tag", help="The model writes </think>, but no <think>.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one event a line.")]
SystemOption = Annotated[str | None, typer.Option(help="A system prompt.")]
