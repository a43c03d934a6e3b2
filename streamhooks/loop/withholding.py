"""Decides how much of an attempt waits, for a consumer that cannot take anything back."""

from __future__ import annotations

from streamhooks.gate.gate import Deferral
from streamhooks.loop.options import Rewind, RunOptions
from streamhooks.providers.protocol import Capabilities


def choose_rewind(options: RunOptions, capabilities: Capabilities, *, may_abort: bool) -> Rewind:
    """Nothing waits without cause, and a reply that cannot be resumed has to start over."""
    if not (options.append_only and may_abort):
        return "none"
    if not capabilities.resume:
        return "reply"
    return options.rewind


def choose_deferral(options: RunOptions, rewind: Rewind) -> Deferral:
    if rewind == "reply":
        return Deferral.EVERYTHING
    if options.relayed:
        return Deferral.FROM_FIRST_CALL
    return Deferral.CALLS if options.append_only else Deferral.NOTHING
