"""The policies that enforce what a `Finder` finds."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from streamhooks.policy import Hit, ModelScanner, Policy
from streamhooks_pii.address_view import JoinedAddresses, with_breaks
from streamhooks_pii.finder import Finder


def model_policies(finder: Finder, kinds: Sequence[str], **options: Any) -> list[Policy]:
    """One for each kind, since a policy has one replacement. The model still runs only once."""
    return [
        Policy(
            ModelScanner(partial(_find, finder, kind)),
            view=JoinedAddresses(),  # for names too, or a town on its own line passes for one
            replacement=f"[{kind}]",
            **options,
        )
        for kind in kinds
    ]


async def _find(finder: Finder, kind: str, text: str) -> list[Hit]:
    [hits] = await finder.find([with_breaks(text)])
    return [hit for hit in hits if hit.label == kind]
