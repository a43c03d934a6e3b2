"""`streamhooks check`: validates rules, runs their examples and counts their matches in files."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import anyio
from pydantic import ValidationError

from streamhooks._util.files import as_text, read_bytes, read_text_file
from streamhooks._util.lists import as_list
from streamhooks.calls.known_tools import BUILT_IN
from streamhooks.cli.checking_gitleaks import check_gitleaks
from streamhooks.cli.exit_codes import EXIT_BLOCKED, EXIT_CONFIG, EXIT_FAILED
from streamhooks.cli.terminal import one_line, pluralize
from streamhooks.client.config import config_path, read_plugin_settings
from streamhooks.errors import ConfigError, StreamhooksError, describe_invalid
from streamhooks.hooks.discovery import build_plugin
from streamhooks.providers.captured import CapturedResponse, as_capture
from streamhooks.providers.protocol import Provider
from streamhooks.providers.recording import Recording, is_recording
from streamhooks.testing import ScriptedModel
from streamhooks_rules import Rule, Rules
from streamhooks_rules.front_matter import Line
from streamhooks_rules.hookify import Unenforced
from streamhooks_rules.loading import Found, put_in_shadow, survey
from streamhooks_rules.trials import BuildPlugin, MatchFinder, failed_examples, unbounded_holds
from streamhooks_rules.unused_scopes import mistyped_scopes


class _Diagnostic(NamedTuple):
    """One line of the report."""

    kind: str  # "error", "failed", "warning" or "skipped"
    location: str  # a file, with or without a line, or "" if there is none
    message: str

    def __str__(self) -> str:
        # The location comes first, as editors and CI annotations expect.
        prefix = f"{self.location}: " if self.location else ""
        return f"{prefix}{self.kind}: {self.message}"


def check_rules(paths: list[str], files: list[Path], wire: str | None, *, strict: bool) -> int:
    """Check the rules in `paths` and in the settings, print a report, and return the exit code."""
    settings = read_plugin_settings(config_path()).get("rules", {})
    sources = [*as_list(settings.get("rules")), *paths]
    tally = check_gitleaks()
    if not sources and not tally:
        raise ConfigError("no rules were given; name a file or a folder with -r")

    def build(rules: list[Rule]) -> object:
        try:
            return build_plugin(Rules, {**settings, "rules": rules, "shadow": ()})
        except ValidationError as error:
            raise ConfigError(f"[plugins.rules]: {describe_invalid(error)}") from None

    rules = []
    for found in _with_shadow(list(survey(sources)), as_list(settings.get("shadow"))):
        for diagnostic in _diagnose(found, build):
            print(one_line(str(diagnostic)))
            tally[diagnostic.kind] += 1
        if isinstance(found, Rule) and found.enabled:
            rules.append(found)
    _print_summary(rules, tally)
    if tally["error"]:
        return EXIT_CONFIG
    blocked = False
    if files and rules:
        blocked = _report_matches(MatchFinder(rules, build), files, wire)
    if tally["failed"] or (strict and tally["warning"]):
        return EXIT_FAILED
    return EXIT_BLOCKED if blocked else 0


def _with_shadow(surveyed: list[Found], names: list[object]) -> list[Found]:
    """Apply the setting `shadow` to all the rules at once, since each is then built alone."""
    rules = [found for found in surveyed if isinstance(found, Rule)]
    try:
        shadowed = iter(put_in_shadow(rules, map(str, names)))
    except ConfigError as error:
        return [*surveyed, ConfigError(f"{config_path()}: {error}")]
    return [next(shadowed) if isinstance(found, Rule) else found for found in surveyed]


def _diagnose(found: Found, build: BuildPlugin) -> Iterator[_Diagnostic]:
    """Report on one rule file: a rule, the path of a file that is no rule, or an error."""
    if isinstance(found, ConfigError):
        yield _error_diagnostic(found)
    elif isinstance(found, Path):
        yield _Diagnostic("skipped", str(found), "it has no trigger")
    elif isinstance(found, Unenforced):
        yield _Diagnostic("warning", found.location, found.reason)
    elif not found.enabled:
        yield _Diagnostic("skipped", found.origin, "it is not enabled")
    else:
        for line, text in sorted([*found.warnings, *unbounded_holds(found), *_scope_slips(found)]):
            yield _Diagnostic("warning", f"{found.origin}:{line}", text)
        try:
            for line, text in failed_examples(found, build):
                yield _Diagnostic("failed", f"{found.origin}:{line}", text)
        except ConfigError as error:
            yield _error_diagnostic(error)


def _scope_slips(rule: Rule) -> Iterator[Line]:
    # Only the file says whether a tool was named with `tool:`.
    if rule.scope.tool_names - {None}:
        document = read_text_file(rule.origin)
        yield from mistyped_scopes(document, lambda tool: BUILT_IN.of(tool).is_declared)


def _error_diagnostic(error: ConfigError) -> _Diagnostic:
    location, colon, message = str(error).partition(": ")
    if not colon:
        return _Diagnostic("error", "", str(error))
    return _Diagnostic("error", location, message)


def _print_summary(rules: list[Rule], tally: Counter[str]) -> None:
    examples = sum(len(rule.must_match + rule.must_pass) for rule in rules)
    print(
        f"{pluralize(len(rules), 'rule')} and {pluralize(examples, 'example')}: "
        f"{pluralize(tally['error'], 'error')}, {tally['failed']} failed, "
        f"{pluralize(tally['warning'], 'warning')}"
    )


def _report_matches(finder: MatchFinder, files: list[Path], wire: str | None) -> bool:
    """Print how often each rule matches. Return whether any would change or stop something."""
    counts: dict[Rule, Counter[Path]] = {rule: Counter() for rule in finder.rules}
    blocked = False
    for file in files:
        try:
            matches = _matches_in_file(finder, file, wire)
        except StreamhooksError as error:
            if str(file) in str(error):
                raise
            raise type(error)(f"{file}: {error}") from None
        for rule, channel in matches:
            counts[rule][file] += 1
            if rule.holds(channel):
                blocked = True
    print()
    for rule, by_file in counts.items():
        where = ", ".join(f"{file} ({count})" for file, count in by_file.most_common())
        print(f"{by_file.total():>7}  {one_line(rule.name)}  {one_line(where)}".rstrip())
    return blocked


def _matches_in_file(finder: MatchFinder, file: Path, wire: str | None) -> list[tuple[Rule, str]]:
    data = read_bytes(file)  # once, since it may be a pipe
    responses = _responses(file, as_capture(data), wire)
    if responses is None:
        return anyio.run(finder.in_text, as_text(data, file), file.as_posix())
    matches = []
    for response in responses:
        matches += anyio.run(finder.in_response, response)
    return matches


def _responses(file: Path, data: bytes, wire: str | None) -> list[Provider] | None:
    """Return a provider that replays each response in the file, or `None` for plain text."""
    if is_recording(data):
        # An aborted response is taken as finished, so that its last words count.
        return [
            ScriptedModel([item for item in response if not isinstance(item, Exception)])
            for response in Recording(file, data).responses
        ]
    return None if wire is None else [CapturedResponse(file, data, wire)]
