"""The steps of `streamhooks check --labels`, in order."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import anyio
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from streamhooks._util.files import read_text_file
from streamhooks.cli.exit_codes import EXIT_FAILED
from streamhooks.cli.labels.meanings import Meaning, Vocabulary
from streamhooks.cli.labels.places import USUAL_PLACES, Place
from streamhooks.cli.labels.report import Case, Report
from streamhooks.cli.labels.rows import Row, parse_rows
from streamhooks.cli.labels.trial import Outcome, Trial
from streamhooks.cli.terminal import one_line
from streamhooks.client.async_client import Client
from streamhooks.client.config import config_path, read_plugin_settings
from streamhooks.errors import ConfigError
from streamhooks.hooks.plugin_files import plugins_for

_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def check_labels(
    file: Path,
    *,
    rules: list[str],
    plugins: list[str],
    on: list[str],
    system: str | None,
    should_fire: list[str],
    should_pass: list[str],
    jobs: int,
    strict: bool,
) -> int:
    """Try the policy on the texts in `file`, print a report, and return the exit code."""
    places = list(dict.fromkeys(map(Place.named, on or USUAL_PLACES)))
    rows = _read_rows(file)
    trial = Trial(_client(rules, plugins), places, system)
    names = [*trial.plugin_names, *chain(*trial.rules.values())]
    vocabulary = Vocabulary(names, should_fire, should_pass)
    meanings = [_meaning_of(row, vocabulary, file) for row in rows]
    outcomes = _run_with_progress(trial, rows, jobs)
    report = Report(list(map(Case, rows, meanings, outcomes)), trial.plugin_names, trial.rules)
    for line in report.lines():
        print(line)
    print(f"Tried on: {one_line(', '.join(place.name for place in places))}.")
    if report.has_idle_policy:
        print("What never fired may apply elsewhere. Name the place, as in --on tool:bash.")
    is_wrong = report.missed or report.false_alarms
    return EXIT_FAILED if report.failed or (strict and is_wrong) else 0


def _read_rows(file: Path) -> list[Row]:
    if file.suffix.lower() in _WORKBOOKS:
        raise ConfigError(f"{file} is a workbook; save its sheet as CSV in UTF-8")
    content = read_text_file(file)
    try:
        return parse_rows(content)
    except ConfigError as error:
        raise ConfigError(f"{file}: {error}") from None


def _client(rules: list[str], plugins: list[str]) -> Client:
    """As elsewhere in `check`, the rules in the settings need no option to turn them on."""
    tables = read_plugin_settings(config_path())
    configured = ["rules"] if tables.get("rules", {}).get("rules") else []
    client = Client(rules=rules, plugins=[*plugins_for(plugins), *configured])
    for name in tables:
        if name != "rules" and name not in client.plugin_names:
            notice = f"{name} has settings but is not on; to try it, add -p {name}"
            print(f"streamhooks: {one_line(notice)}", file=sys.stderr)
    if not client.plugin_names:
        raise ConfigError("nothing would be checked; give rules with -r, or a plugin with -p")
    return client


def _meaning_of(row: Row, vocabulary: Vocabulary, file: Path) -> Meaning:
    try:
        return vocabulary.meaning_of(row.label)
    except ConfigError as error:
        raise ConfigError(f"{file}: row {row.number}: {error}") from None


def _run_with_progress(trial: Trial, rows: Sequence[Row], jobs: int) -> list[Outcome]:
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    ) as progress:
        advance = partial(progress.advance, progress.add_task("Checking", total=len(rows)))
        texts = [row.text for row in rows]
        return anyio.run(partial(trial.run, texts, at_once=jobs, on_progress=advance))
