"""Every target by name."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from fuzz import compressed, links, matcher, replies, text_parsers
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
    "matcher": matcher.matcher,
    **ON_RECORDINGS,
}
