"""Growing text with cheap appends and slices."""

from bisect import bisect_right

_BLOCK = 1024


def common_start(one: str, other: str) -> int:
    """How many characters two texts share at their start."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))


class TextBuffer:
    """Text addressed by absolute offsets. Appending never copies more than one block."""

    __slots__ = ("_blocks", "_starts", "_tail", "_tail_start", "length")

    def __init__(self) -> None:
        self._blocks: list[str] = []
        self._starts: list[int] = []
        self._tail = ""
        self._tail_start = 0
        self.length = 0

    def append(self, text: str) -> None:
        if len(self._tail) > _BLOCK:
            self._blocks.append(self._tail)
            self._starts.append(self._tail_start)
            self._tail = ""
            self._tail_start = self.length
        self._tail += text
        self.length += len(text)

    def slice(self, start: int, end: int) -> str:
        tail_start = self._tail_start
        if start >= tail_start:
            return self._tail[start - tail_start : end - tail_start]
        first = bisect_right(self._starts, start) - 1
        pieces = self._blocks[first : bisect_right(self._starts, end - 1)]
        if end > tail_start:
            pieces.append(self._tail)
        if start >= end:
            return ""
        # The ends are cut before joining, since one block may be a huge delta.
        base = self._starts[first]
        last_start = tail_start if end > tail_start else self._starts[first + len(pieces) - 1]
        pieces[-1] = pieces[-1][max(start - last_start, 0) : end - last_start]
        if len(pieces) > 1:
            pieces[0] = pieces[0][start - base :]
        return "".join(pieces)

    def forget_before(self, offset: int) -> None:
        """Free the blocks that lie wholly before `offset`."""
        count = bisect_right(self._starts, offset) - 1
        if count > 0:
            del self._blocks[:count], self._starts[:count]
