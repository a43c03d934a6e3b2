"""What is known of a call so far: its parts, the files that they belong to, and its latest text."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from streamhooks.calls.budget import Budget
from streamhooks.calls.known_tools import Signatures
from streamhooks.calls.shapes import Place, kind_of_operation, objects_around
from streamhooks.matching.json_escapes import StringOffsets
from streamhooks.matching.pieces import Piece
from streamhooks.policy.call_parts import CallPart, Holder, PartRole

BASH = frozenset(["bash"])
EDITS = frozenset(["write", "edit"])


@dataclass(slots=True)
class PieceOfString(Piece):
    """Text from `base` on of a decoded string, whose `offsets` lead back to the JSON."""

    base: int = field(kw_only=True)
    offsets: StringOffsets = field(kw_only=True)

    def in_step_from(self) -> None:
        return None

    def raw_start(self, offset: int) -> int:
        return self.offsets.raw_start(self.base + offset)

    raw_end = raw_start


@dataclass(slots=True)
class DerivedPiece(Piece):
    """It stands for all of the code that it was worked out from, even if they are equally long."""

    def in_step_from(self) -> None:
        return None


class CallRecord:
    """A `CallReader` writes it, and the scans of the call read it after each fragment.

    Usually a fragment only makes the last piece longer, and `more` is then the text for that. If
    `more` is `None`, the fragment's text is in `pieces`, each with its part, and `changed` has the
    parts that are new, or that have got a path or a kind.
    """

    def __init__(self, tool: str, signatures: Signatures, budget: Budget) -> None:
        self.tool = tool.lower()
        self.signatures = signatures
        self.signature = signatures.of(tool)
        self.budget = budget
        self.safe = 0
        self.more: str | None = None
        self.pieces: list[tuple[Piece, CallPart]] = []
        self.changed: list[CallPart] = []
        self.parts: list[CallPart] = []
        #: For each string that has a patch, its text without the old lines.
        self.without_old_lines: dict[Place, str] = {}
        #: For code, the offset from which a match may lie in an old line, and does not count.
        self.unsure_from: dict[CallPart, int] = {}
        self._holders: defaultdict[Place, Holder] = defaultdict(Holder)
        self._awaiting_kind: dict[CallPart, str] = {}  # with the kind that a path will give it
        self._awaiting_operation: set[CallPart] = set()

    def begin_pieces(self) -> None:
        self.more, self.pieces, self.changed = None, [], []

    def announce(self, part: CallPart) -> CallPart:
        self.parts.append(part)
        self.changed.append(part)
        return part

    def new_part(
        self, place: Place, role: PartRole, kinds: frozenset[str], *own: Holder
    ) -> CallPart:
        """A part that has the paths of the objects around `place`, also those still to come."""
        around = [self._holders[each] for each in objects_around(place)]
        part = CallPart(role, self.tool, kinds, (*own, *around))
        for holder in around:
            holder.parts.append(part)
        return self.announce(part)

    def await_path(self, part: CallPart, kind: str) -> None:
        """The part has no kind until the call names a file."""
        part.kinds = frozenset()
        self._awaiting_kind[part] = kind

    def await_operation(self, part: CallPart) -> None:
        self._awaiting_operation.add(part)

    def learn_path(self, place: Place, part: CallPart) -> None:
        part.holders = (Holder(part.texts),)
        part.is_settled = True
        self.announce(part)
        holder = self._holders[objects_around(place)[-1]]
        holder.paths += part.texts
        # Telling every part of every path would take quadratic time. `settle` catches up.
        if len(holder.paths).bit_count() == 1:
            self.changed += holder.parts
        if len(holder.paths) == 1:
            for other in holder.parts:
                if kind := self._awaiting_kind.pop(other, None):
                    other.kinds = frozenset([kind])

    def learn_operation(self, part: CallPart) -> None:
        holder = part.holders[-1]
        holder.operation = part.texts[0]
        for other in self._awaiting_operation.intersection(holder.parts):
            self._set_operation(other, holder.operation)

    def settle(self) -> None:
        """The call has ended, so no path and no operation is still to come."""
        for part in list(self._awaiting_operation):
            self._set_operation(part, "")
        for holder in self._holders.values():
            if len(holder.paths).bit_count() > 1:
                self.changed += holder.parts

    def _set_operation(self, part: CallPart, operation: str) -> None:
        self._awaiting_operation.discard(part)
        part.kinds = frozenset([kind_of_operation(operation)])
        self.changed.append(part)
