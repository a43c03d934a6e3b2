"""Saves what a provider yields, and plays it again. docs/cli.md describes the file."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import AsyncIterator, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, TextIO

from pydantic import TypeAdapter

from streamhooks._util.closing import close_source
from streamhooks.errors import ConfigError, IncompleteStreamError, StreamhooksError
from streamhooks.events import Event, Output, TextDelta, event_from_json
from streamhooks.providers.protocol import Capabilities, Provider
from streamhooks.types.report import Report
from streamhooks.types.request import Request
from streamhooks.types.result import error_from_dict, error_to_dict

FORMAT = "streamhooks-recording"
VERSION = 1

_START_BYTES = 64  # the name of the format comes within so many bytes
_CLOSED_EARLY = (
    "the recording ends here, where the response was closed; replay it with the same rules"
)


def is_recording(start: bytes) -> bool:
    """Whether a file that begins with these bytes is a recording."""
    return f'"{FORMAT}"'.encode() in start[:_START_BYTES]


def open_for_recording(path: Path) -> TextIO:
    """Open a file that only its owner can read. Nothing but an older recording is overwritten."""
    try:
        _refuse_to_overwrite_other_file(path)
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            path.chmod(0o600)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    return open(descriptor, "w", encoding="ascii", buffering=1)


def _refuse_to_overwrite_other_file(path: Path) -> None:
    if not path.is_file():
        return
    with path.open("rb") as existing:
        start = existing.read(_START_BYTES)
    if start and not is_recording(start):
        raise ConfigError(f"{path} exists and is no recording; name another file")


class Recorder(Provider):
    """Wraps a provider, and writes all that it yields to a file.

    Requests are not saved, and so neither are prompts, addresses or keys.
    """

    def __init__(self, provider: Provider, file: TextIO, *, append_only: bool) -> None:
        self.name = provider.name
        self.model = provider.model
        self.capabilities = provider.capabilities
        self._provider = provider
        self._file = file
        self._write(
            format=FORMAT,
            version=VERSION,
            provider=self.name,
            model=self.model,
            append_only=append_only,
        )

    def capabilities_for(self, request: Request) -> Capabilities:
        return self._provider.capabilities_for(request)

    async def stream(self, request: Request) -> AsyncIterator[Output]:
        self._write(type="response_start")
        source = self._provider.stream(request)
        try:
            async for output in source:
                self._write_output(output)
                yield output
        except StreamhooksError as error:
            self._write(type="response_end", error=error_to_dict(error))
            raise
        finally:
            await close_source(source)
        self._write(type="response_end", error=None)

    def _write_output(self, output: Output) -> None:
        if isinstance(output, Report):
            self._write(type="report", **asdict(output))
        elif output and isinstance(output, str | Event):
            event = TextDelta(0, output) if isinstance(output, str) else output
            print(event.to_json(), file=self._file)

    def _write(self, **fields: Any) -> None:
        print(json.dumps(fields, separators=(",", ":")), file=self._file)


class Recording(Provider):
    """Answers each request with the next response of a recording.

    Each of `responses` lists what the provider yielded. One that failed, or that was closed before
    its end, has an error as its last item, which is raised when the replay reaches it.
    """

    def __init__(self, path: Path, data: bytes) -> None:
        self.responses: list[list[Output | StreamhooksError]] = []
        lines = data.split(b"\n")
        has_header = False
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                if has_header:
                    self._read_line(line)
                else:
                    self._read_header(path, json.loads(line))
                    has_header = True
            except (ValueError, LookupError, TypeError, RecursionError):
                # A recorder that was killed may have left half a line at the end.
                is_last = not any(later.strip() for later in lines[number:])
                is_cut_short = has_header and is_last and not data.endswith(b"\n")
                if not is_cut_short:
                    raise ConfigError(f"{path}:{number}: not a line of a recording") from None
        if not self.responses:
            raise ConfigError(f"{path} holds no response")
        self._unplayed: Iterator[list[Output | StreamhooksError]] = iter(self.responses)

    def _read_header(self, path: Path, header: dict[str, Any]) -> None:
        if header["version"] != VERSION:
            raise ConfigError(f"{path} is in a format of a later streamhooks; upgrade to read it")
        self.name = header["provider"]
        self.model = header["model"]
        self.append_only = bool(header["append_only"])

    def _read_line(self, line: bytes) -> None:
        """Until a response's end is read, its last item is the error for one closed early."""
        fields = json.loads(line)
        if fields["type"] == "response_start":
            self.responses.append([IncompleteStreamError(_CLOSED_EARLY)])
        elif fields["type"] == "response_end":
            error = error_from_dict(fields["error"])
            self.responses[-1][-1:] = [error] if error else []
        else:
            self.responses[-1].insert(-1, _parse_output(fields, line))

    async def stream(self, request: Request) -> AsyncIterator[Output]:
        for item in next(self._unplayed):
            if isinstance(item, StreamhooksError):
                raise item
            yield item


_REPORT = TypeAdapter(Report)


def _parse_output(fields: dict[str, Any], line: bytes) -> Output:
    if fields["type"] == "report":
        return _REPORT.validate_python(fields)
    try:
        return event_from_json(line)
    except ConfigError as error:
        raise ValueError from error  # like any other bad line, to be reported with its number
