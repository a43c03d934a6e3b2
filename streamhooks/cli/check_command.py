"""The options of `streamhooks check`, which either validates rules or scores a whole policy."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from streamhooks.cli.options import PluginOption, RulesOption, SystemOption, WireOption
from streamhooks.errors import ConfigError

_TEXTS_AT_ONCE = 8


def check(
    files: Annotated[
        list[Path] | None, typer.Argument(help="Text or recordings to try the rules on.")
    ] = None,
    rules: RulesOption = None,
    wire: WireOption = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail on warnings, misses and false alarms too.")
    ] = False,
    labels: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="CSV or JSON lines with text and label, to score on."),
    ] = None,
    plugin: PluginOption = None,
    on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PLACE",
            help="Where to try the labelled texts: text, input, tool_result, reasoning or "
            "tool:NAME. Repeatable. The default is the first three.",
        ),
    ] = None,
    system: SystemOption = None,
    should_fire: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="A label for bad texts. Repeatable.")
    ] = None,
    should_pass: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="A label for clean texts. Repeatable.")
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, help=f"Texts to try at once. The default is {_TEXTS_AT_ONCE}."),
    ] = None,
) -> None:
    """Validate rules, run their examples, and count their matches in files.

    Exits with 2 for a bad rule, 1 if an example failed, and 3 if a file would be blocked.

    With --labels, score rules and plugins on labelled texts instead. Exits with 1 if a plugin
    failed on a text.
    """
    # Both import the rules plugin, which the other commands may not need.
    from streamhooks.cli.checking import check_rules
    from streamhooks.cli.labels.command import check_labels

    if labels is None:
        if plugin or on or system or should_fire or should_pass or jobs:
            names = "-p, --on, --system, --should-fire, --should-pass and --jobs"
            raise ConfigError(f"{names} go with --labels")
        raise typer.Exit(check_rules(rules or [], files or [], wire, strict=strict))
    if files or wire:
        raise ConfigError("--labels takes one file, and goes with no other file and no --wire")
    code = check_labels(
        labels,
        rules=rules or [],
        plugins=plugin or [],
        on=on or [],
        system=system,
        should_fire=should_fire or [],
        should_pass=should_pass or [],
        jobs=jobs or _TEXTS_AT_ONCE,
        strict=strict,
    )
    raise typer.Exit(code)
