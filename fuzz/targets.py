"""Every target by name."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from fuzz import (
    compressed,
    javascript,
    links,
    matcher,
    patches,
    recital,
    replies,
    schema,
    shell,
    text_parsers,
    views,
)
from streamhooks.wires import WIRE_NAMES

ON_RECORDINGS: dict[str, Callable[[bytes], None]] = {
    **{wire: partial(replies.decoder, wire) for wire in WIRE_NAMES},
    "wire_fast_paths": replies.wire_fast_paths,
    "relay": replies.relay,
}
TARGETS: dict[str, Callable[[bytes], None]] = {
    **{name: getattr(text_parsers, name) for name in text_parsers.SEEDS},
    "compressed": compressed.compressed,
    "links": links.links,
    "patches": patches.patches,
    "call": patches.call,
    "javascript": javascript.javascript,
    "shell": shell.shell,
    "views": views.views,
    "schema": schema.schema,
    "recital": recital.recital,
    "matcher": matcher.matcher,
    **ON_RECORDINGS,
}
#: The programs that a target is compared with.
PROGRAMS = {"javascript": "node", "shell": "bash"}


def close() -> None:
    """End what the targets keep between two inputs."""
    javascript.close()
    replies.close()
