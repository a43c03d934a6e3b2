"""Names a secret's placeholder by a digest of the secret, as in `[SECRET_GITHUB_3f9c0a1b7e42d5c8]`.

Numbers would not do. Agents cut and summarize their histories, and a number that came to mean
another key would put the wrong key into a file.
"""

from __future__ import annotations

import hashlib
import hmac
import itertools
import os
import platform
import re
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# A model may drop or escape the brackets, and the name must be noticed all the same.
NAME = re.compile(r"SECRET_[A-Z0-9_]{1,40}_[0-9a-f]{16}")
PLACEHOLDER = re.compile(rf"\[{NAME.pattern}\]")

_LONG_WORD = re.compile("[A-Za-z0-9+/]{12}")
_DIGEST_DIGITS = 12
_CHECK_DIGITS = 4
_SHORTEST_UNGUESSABLE = 32
_MULTICAST_BIT = 1 << 40  # set in the address that `uuid.getnode` makes up


class Digests:
    """The same secret has the same placeholder in every request and in every process."""

    pattern = PLACEHOLDER

    def __init__(self) -> None:
        self._salt = os.fsencode(os.environ.get("STREAMHOOKS_MASK_SALT") or _machine_id())

    def candidates(self, kind: str, value: str) -> Iterator[str]:
        label = "_".join(re.findall("[A-Z0-9]+", kind.upper()))[:40] or "KEY"
        # With a plain digest, whoever sees the placeholder could try out passwords against it.
        salt = self._salt if len(value) < _SHORTEST_UNGUESSABLE else b""
        for number in itertools.count():
            message = f"{number}:{value}".encode(errors="surrogatepass")
            digest = hmac.new(salt, message, "sha256").hexdigest()[:_DIGEST_DIGITS]
            yield f"[SECRET_{label}_{digest}{_check_digits(digest)}]"


def is_placeholder(text: str) -> bool:
    """Whether a match is only placeholders and what stands around them, as a masked key is."""
    rest, count = NAME.subn("", text)
    return count > 0 and not _LONG_WORD.search(rest)


def was_issued(name: str) -> bool:
    """Tell a name that some vault has issued from text that only looks like one."""
    digits = name.rpartition("_")[2]
    return digits[_DIGEST_DIGITS:] == _check_digits(digits[:_DIGEST_DIGITS])


def _check_digits(digest: str) -> str:
    return hashlib.sha256(digest.encode()).hexdigest()[:_CHECK_DIGITS]


def _machine_id() -> str:
    """Something that outlasts a restart, and that a provider is not told."""
    with suppress(OSError, ValueError):
        if machine_id := Path("/etc/machine-id").read_text().strip():
            return machine_id
    address = uuid.getnode()
    return platform.node() if address & _MULTICAST_BIT else f"{address:x}"
