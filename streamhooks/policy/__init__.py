"""What to look for in a reply, where, and what to do about it. docs/policy.md is the guide.

    passage ─► view ─► scanner ─► hits ─► action ─► verdicts

A `Policy` is a plugin made of those parts. `Guard`, `Judge`, rules and the bundled detectors are
all built from them, and so agree on what is held, what is judged and what an action means.
"""

from streamhooks._util.pacing import Pacer
from streamhooks._util.text_cache import TextCache
from streamhooks.calls.command import CommandPattern
from streamhooks.hooks.arguments import Place
from streamhooks.hooks.history import own_calls_only
from streamhooks.hooks.slicing import sliceable
from streamhooks.matching.normalized import Normalized
from streamhooks.matching.pieces import Piece, Reader, View
from streamhooks.policy.action import Action
from streamhooks.policy.answers import merge_answers
from streamhooks.policy.call_parts import CallPart
from streamhooks.policy.call_scan import CallScan, CallText
from streamhooks.policy.model_scanner import ModelScanner
from streamhooks.policy.offered import offered_tools
from streamhooks.policy.passages import scan_passage
from streamhooks.policy.policy import Policy
from streamhooks.policy.scanner import Hit, Scan, Scanner
from streamhooks.policy.views import CompactJson, JsonStrings

__all__ = [
    "Action",
    "CallPart",
    "CallScan",
    "CallText",
    "CommandPattern",
    "CompactJson",
    "Hit",
    "JsonStrings",
    "ModelScanner",
    "Normalized",
    "Pacer",
    "Piece",
    "Place",
    "Policy",
    "Reader",
    "Scan",
    "Scanner",
    "TextCache",
    "View",
    "merge_answers",
    "offered_tools",
    "own_calls_only",
    "scan_passage",
    "sliceable",
]
