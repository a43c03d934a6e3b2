"""`streamhooks check`: are the rules sound, and what do they find?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import anyio
from pydantic import ValidationError

from streamhooks._util.files import as_text, read_bytes
from streamhooks._util.lists import as_list
from streamhooks.cli.exit_codes import EXIT_BLOCKED, EXIT_CONFIG, EXIT_FAILED
from streamhooks.cli.terminal import one_line
from streamhooks.client.config import config_path, read_plugin_settings
from streamhooks.errors import ConfigError, StreamhooksError, describe_invalid
from streamhooks.hooks.discovery import build_plugin
from streamhooks.providers.captured import CapturedResponse, as_capture
from streamhooks.providers.protocol import Provider
from streamhooks.providers.recording import Recording, is_recording
from streamhooks.testing import ScriptedModel
from streamhooks_rules import Rule, Rules
from streamhooks_rules.loading import survey
from streamhooks_rules.trials import Build, Census, failed_examples, unbounded_holds


def check_rules(paths: list[str], files: list[Path], wire: str | None, *, strict: bool) -> int:
    """Print the report, and return the exit code."""
    settings = read_plugin_settings(config_path()).get("rules", {})
    sources = [*as_list(settings.get("rules")), *paths]
    if not sources:
        raise ConfigError("no rules were given; name a file or a folder with -r")

    def build(rules: list[Rule]) -> object:
        try:
            return build_plugin(Rules, {**settings, "rules": rules})
        except ValidationError as error:
            raise ConfigError(f"[plugins.rules]: {describe_invalid(error)}") from None

    tally: Counter[str] = Counter()
    rules = []
    for found in survey(sources):
        for kind, place, text in _review(found, build):
            _say(f"{place}: {kind}: {text}" if place else f"{kind}: {text}")
            tally[kind] += 1
        if isinstance(found, Rule) and found.enabled:
            rules.append(found)
    examples = sum(len(rule.must_match + rule.must_pass) for rule in rules)
    _say(
        f"{_counted(len(rules), 'rule')} and {_counted(examples, 'example')}: "
        f"{_counted(tally['error'], 'error')}, {tally['failed']} failed, "
        f"{_counted(tally['warning'], 'warning')}"
    )
    if tally["error"]:
        return EXIT_CONFIG
    blocked = bool(files and rules) and _count_matches(Census(rules, build), files, wire)
    if tally["failed"] or (strict and tally["warning"]):
        return EXIT_FAILED
    return EXIT_BLOCKED if blocked else 0


def _review(found: Rule | Path | ConfigError, build: Build) -> Iterator[tuple[str, str, str]]:
    if isinstance(found, ConfigError):
        yield _error(found)
    elif isinstance(found, Path):
        yield "skipped", str(found), "it has no trigger"
    elif not found.enabled:
        yield "skipped", found.origin, "it is not enabled"
    else:
        for line, text in sorted([*found.warnings, *unbounded_holds(found)]):
            yield "warning", f"{found.origin}:{line}", text
        try:
            for line, text in failed_examples(found, build):
                yield "failed", f"{found.origin}:{line}", text
        except ConfigError as error:
            yield _error(error)


def _error(error: ConfigError) -> tuple[str, str, str]:
    """With the place in front, as editors and CI annotations read it."""
    place, colon, text = str(error).partition(": ")
    return ("error", place, text) if colon else ("error", "", place)


def _count_matches(census: Census, files: list[Path], wire: str | None) -> bool:
    """Whether a rule would have changed or stopped something."""
    counts: dict[Rule, Counter[Path]] = {rule: Counter() for rule in census.rules}
    blocked = False
    for file in files:
        try:
            data = read_bytes(file)  # once, since it may be a pipe
            responses = _responses(file, as_capture(data), wire)
            if responses is None:
                matches = anyio.run(census.of_text, as_text(data, file), file.as_posix())
            else:
                matches = [m for response in responses for m in anyio.run(census.of, response)]
        except StreamhooksError as error:
            if str(file) in str(error):
                raise
            raise type(error)(f"{file}: {error}") from None
        for rule, channel in matches:
            counts[rule][file] += 1
            blocked |= rule.holds(channel)
    print()
    for rule, by_file in counts.items():
        where = ", ".join(f"{file} ({count})" for file, count in by_file.most_common())
        print(f"{by_file.total():>7}  {one_line(rule.name)}  {one_line(where)}".rstrip())
    return blocked


def _responses(file: Path, data: bytes, wire: str | None) -> list[Provider] | None:
    """`None` for plain text."""
    if is_recording(data):
        # An aborted response is taken as finished, so that its last words count.
        return [
            ScriptedModel([item for item in response if not isinstance(item, Exception)])
            for response in Recording(file, data).responses
        ]
    return None if wire is None else [CapturedResponse(file, data, wire)]


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _say(text: str) -> None:
    print(one_line(text))
