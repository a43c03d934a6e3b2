"""Keeps the log off the screen, which is the agent's."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streamhooks.errors import ConfigError


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.counts: Counter[str] = Counter()

    def emit(self, record: logging.LogRecord) -> None:
        self.counts[record.getMessage()] += 1


@contextmanager
def captured_log(path: Path | None) -> Iterator[Counter[str]]:
    """Gives the warnings and errors, counted as they come. The whole log is added to `path`."""
    warnings = _Warnings()
    handlers = [warnings] if path is None else [warnings, _file_handler(path)]
    logging.getLogger("streamhooks").setLevel(logging.INFO)
    logging.captureWarnings(True)
    for handler in handlers:
        logging.root.addHandler(handler)
    try:
        yield warnings.counts
    finally:
        logging.captureWarnings(False)
        for handler in handlers:
            logging.root.removeHandler(handler)
            handler.close()


def _file_handler(path: Path) -> logging.Handler:
    try:
        handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    return handler
