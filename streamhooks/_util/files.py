"""Reads rule files, settings and other input, with a size limit and errors that name the file."""

from __future__ import annotations

import codecs
import os

from streamhooks import limits
from streamhooks._util.file_stamps import note_read
from streamhooks.errors import ConfigError


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """Read a whole file. Raises `ConfigError` if it cannot be read or is too large."""
    note_read(path)
    try:
        with open(path, "rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except ValueError:
        raise ConfigError(f"{path!r} cannot be a file's name") from None
    if len(data) > limits.FILE_BYTES:
        raise ConfigError(f"{path} is larger than {limits.FILE_BYTES:,} bytes")
    return data


def read_text_file(path: str | os.PathLike[str]) -> str:
    """Read a text file as an editor may have saved it: in UTF-8, or in UTF-16 with a BOM.

    The BOM is dropped, and all line endings become newlines. Raises `ConfigError`, naming the
    file, if it cannot be read, is too large or is not text.
    """
    return as_text(read_bytes(path), path)


def as_text(data: bytes, path: str | os.PathLike[str]) -> str:
    """Decode the bytes of a file as `read_text_file` does. `path` is only for error messages."""
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}:{line}: not UTF-8; save the file as UTF-8") from None
    if "\0" in text:
        raise ConfigError(f"{path}: not UTF-8 text; save the file as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")
