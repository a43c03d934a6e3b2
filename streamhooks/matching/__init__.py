"""Regular expressions over text that arrives in pieces."""

from streamhooks.matching.holding import can_hold_without_bound
from streamhooks.matching.json_strings import StringPiece
from streamhooks.matching.matcher import Match, Matcher, Scan
from streamhooks.matching.passage_scan import PassageScan

__all__ = ["Match", "Matcher", "PassageScan", "Scan", "StringPiece", "can_hold_without_bound"]
