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
from streamhooks.providers.protocol import Provider
from streamhooks.types.report import Report
from streamhooks.types.request import Request
from streamhooks.types.result import error_from_dict, error_to_dict

FORMAT = "streamhooks-recording"
VERSION = 1

_CUT = "the recording ends here, where the response was closed; replay it with the same rules"


def is_recording(start: bytes) -> bool:
    return f'"{FORMAT}"'.encode() in start[:64]


def open_for_recording(path: Path) -> TextIO:
    """For its owner's eyes only. Only an older recording is ever overwritten."""
    try:
        if path.is_file():
            with path.open("rb") as old:
                if (start := old.read(64)) and not is_recording(start):
                    raise ConfigError(f"{path} exists and is no recording; name another file")
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            path.chmod(0o600)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    return open(descriptor, "w", encoding="ascii", buffering=1)


class Recorder(Provider):
    """Requests are not saved, and so neither are prompts, addresses or keys."""

    def __init__(self, provider: Provider, file: TextIO, *, append_only: bool) -> None:
        self.name, self.model = provider.name, provider.model
        self.capabilities = provider.capabilities
        self._provider = provider
        self._file = file
        facts = {"provider": self.name, "model": self.model, "append_only": append_only}
        self._write(format=FORMAT, version=VERSION, **facts)

    async def stream(self, request: Request) -> AsyncIterator[Output]:
        self._write(type="response_start")
        source = self._provider.stream(request)
        try:
            async for output in source:
                if isinstance(output, Report):
                    self._write(type="report", **asdict(output))
                elif output and isinstance(output, str | Event):
                    event = TextDelta(0, output) if isinstance(output, str) else output
                    print(event.to_json(), file=self._file)
                yield output
        except StreamhooksError as error:
            self._write(type="response_end", error=error_to_dict(error))
            raise
        finally:
            await close_source(source)
        self._write(type="response_end", error=None)

    def _write(self, **fields: Any) -> None:
        print(json.dumps(fields, separators=(",", ":")), file=self._file)


class Recording(Provider):
    """Plays the next of `responses` for each request. One that did not finish ends in an error."""

    def __init__(self, path: Path, data: bytes) -> None:
        self.responses: list[list[Output | StreamhooksError]] = []
        lines = [(n, line) for n, line in enumerate(data.split(b"\n"), 1) if line.strip()]
        for number, line in lines:
            try:
                if number == lines[0][0]:
                    self._read_header(path, json.loads(line))
                else:
                    self._read(line)
            except (ValueError, LookupError, TypeError, RecursionError):
                if number == lines[0][0] or number != lines[-1][0] or data.endswith(b"\n"):
                    raise ConfigError(f"{path}:{number}: not a line of a recording") from None
        if not self.responses:
            raise ConfigError(f"{path} holds no response")
        self._unplayed: Iterator[list[Output | StreamhooksError]] = iter(self.responses)

    def _read_header(self, path: Path, header: dict[str, Any]) -> None:
        if header["version"] != VERSION:
            raise ConfigError(f"{path} is in a format of a later streamhooks; upgrade to read it")
        self.name, self.model = header["provider"], header["model"]
        self.append_only = bool(header["append_only"])

    def _read(self, line: bytes) -> None:
        """Until a response's end is read, its last item is the error of one that was cut."""
        fields = json.loads(line)
        if fields["type"] == "response_start":
            self.responses.append([IncompleteStreamError(_CUT)])
        elif fields["type"] == "response_end":
            self.responses[-1][-1:] = filter(None, [error_from_dict(fields["error"])])
        else:
            self.responses[-1].insert(-1, _output(fields, line))

    async def stream(self, request: Request) -> AsyncIterator[Output]:
        for item in next(self._unplayed):
            if isinstance(item, StreamhooksError):
                raise item
            yield item


_REPORT = TypeAdapter(Report)


def _output(fields: dict[str, Any], line: bytes) -> Output:
    if fields["type"] == "report":
        return _REPORT.validate_python(fields)
    try:
        return event_from_json(line)
    except ConfigError as error:
        raise ValueError from error  # like any other bad line, to be reported with its number
