"""Shows a run as it happens: on a terminal, into a pipe, or as JSON."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from streamhooks import events
from streamhooks.cli.terminal import PrintableStream, one_line
from streamhooks.events import Event
from streamhooks.loop.run import Run
from streamhooks.types.messages import compact_json
from streamhooks.types.result import Result, ends_attempt


async def show_json(run: Run[Event]) -> None:
    """Print each event as one line of JSON."""
    async for event in run:
        print(event.to_json(), flush=True)


async def show_text(run: Run[Event], *, terminal: bool, append_only: bool) -> None:
    """Print the reply to stdout, and notices of aborts, retries and tool calls to stderr."""
    display = _Display(terminal)
    # A pipe cannot take back text that a retry discards, so it then gets only the final text.
    final_text_only = not (terminal or append_only)
    try:
        async for event in run:
            if final_text_only and event.type == "text_delta":
                continue
            if final_text_only and event.is_terminal:
                display.show(events.TextDelta(0, run.result.text), ())
            corrections = run.corrections if event.type == "retry" else ()
            display.show(event, corrections)
    finally:
        display.end_line()


class _Display:
    """The reply goes to stdout and notices to stderr. Reasoning is for a terminal only."""

    def __init__(self, terminal: bool) -> None:
        self._terminal = terminal
        self._out = Console(file=sys.stdout, soft_wrap=True)
        self._notices = Console(file=sys.stderr, soft_wrap=True)
        self._printable = PrintableStream()
        self._style = ""
        self._mid_line = False
        self._corrections_shown = 0

    def show(self, event: Event, corrections: tuple[str, ...]) -> None:
        """Print one event. For a retry, `corrections` are all those of the run so far."""
        match event:
            case events.TextDelta(_, text):
                self._write(text, "")
            case events.ReasoningDelta(_, text) if self._terminal:
                self._write(text, "dim")
            case events.ToolInputEnd(name=name, arguments=arguments):
                self._notice("tool call", f"{name} {compact_json(arguments)}", "cyan")
            case events.AbortedEvent(plugin, reason):
                self._notice("aborted", f"{plugin}: {reason}", "red")
            case events.RetryEvent(attempt, context):
                for correction in corrections[self._corrections_shown :]:
                    self._notice("correction", correction, "yellow")
                self._corrections_shown = len(corrections)
                how = "resuming" if context == "resume" else "starting over"
                self._notice("retry", f"attempt {attempt}, {how}", "yellow")
            case events.DoneEvent(result) | events.ErrorEvent(result):
                self.end_line()
                for label, text in _closing_notes(result):
                    self._notice(label, text, "yellow")

    def end_line(self) -> None:
        """Finish the current line of the reply, if one has begun."""
        self._emit(self._printable.flush())
        if self._mid_line:
            print(flush=True)
            self._mid_line = False

    def _write(self, text: str, style: str) -> None:
        if style != self._style:
            self.end_line()
            self._style = style
        self._emit(self._printable.feed(text))

    def _emit(self, text: str) -> None:
        if not text:
            return
        self._mid_line = not text.endswith("\n")
        if self._style:
            self._out.print(_styled((text, self._style)), end="")
        else:
            print(text, end="", flush=True)

    def _notice(self, label: str, text: str, colour: str) -> None:
        if self._terminal:
            self.end_line()
        self._notices.print(_styled((f"[{label}]", colour), (f" {one_line(text)}\n", "")), end="")


def _styled(*pieces: tuple[str, str]) -> Segments:
    """Make segments of (text, style) pairs. Rich prints them without markup or wrapping."""
    return Segments(
        [Segment(text, Style.parse(style) if style else None) for text, style in pieces]
    )


def _closing_notes(result: Result) -> Iterable[tuple[str, str]]:
    """Yield a label and a text for each distinct finding, and for a reply that was cut short."""
    counts: Counter[tuple[str, str, str]] = Counter()
    for finding in result.findings:
        if ends_attempt(finding):
            continue  # it was shown when it happened
        label = finding.action if finding.enforced else f"shadow {finding.action}"
        counts[label, finding.plugin, finding.reason] += 1
    for (label, plugin, reason), count in counts.items():
        times = f" ({count} times)" if count > 1 else ""
        yield label, f"{plugin}: {reason}{times}"
    if result.error is None and result.finish_reason in ("length", "content_filter"):
        yield "cut short", f"the finish reason is {result.finish_reason}"
