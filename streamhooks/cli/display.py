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
from streamhooks.types.result import Result


async def show_json(run: Run[Event]) -> None:
    async for event in run:
        print(event.to_json(), flush=True)


async def show_text(run: Run[Event], *, terminal: bool, append_only: bool) -> None:
    display = _Display(terminal)
    waits = not (terminal or append_only)  # for the text that no retry takes back
    try:
        async for event in run:
            if waits and event.type == "text_delta":
                continue
            if waits and event.is_terminal:
                display.show(events.TextDelta(0, run.result.text), ())
            display.show(event, run.corrections if event.type == "retry" else ())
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
    """Segments are printed as they are: no markup, no highlighting and no wrapping."""
    return Segments(
        [Segment(text, Style.parse(style) if style else None) for text, style in pieces]
    )


def _closing_notes(result: Result) -> Iterable[tuple[str, str]]:
    counts = Counter(
        (
            finding.action if finding.enforced else f"shadow {finding.action}",
            finding.plugin,
            finding.reason,
        )
        for finding in result.findings
        if finding.action != "abort" or not finding.enforced
    )
    for (label, plugin, reason), count in counts.items():
        yield label, f"{plugin}: {reason}" + (f" ({count} times)" if count > 1 else "")
    if result.error is None and result.finish_reason in ("length", "content_filter"):
        yield "cut short", f"the finish reason is {result.finish_reason}"
