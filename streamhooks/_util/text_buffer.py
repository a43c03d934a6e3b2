"""Growing text with cheap appends and slices."""

from bisect import bisect_right

_BLOCK_SIZE = 1024


def common_start(one: str, other: str) -> int:
    """Return the length of the longest prefix that two texts share."""
    for offset, (left, right) in enumerate(zip(one, other, strict=False)):
        if left != right:
            return offset
    return min(len(one), len(other))


class TextBuffer:
    """Growing text, addressed by offsets from its very start even after that start is freed.

    The text is a list of finished blocks and then a tail. Only the tail grows, so appending never
    copies more than one block.
    """

    __slots__ = ("_block_starts", "_blocks", "_tail", "_tail_start", "length")

    def __init__(self) -> None:
        self._blocks: list[str] = []
        self._block_starts: list[int] = []
        self._tail = ""
        self._tail_start = 0
        self.length = 0

    def append(self, text: str) -> None:
        if len(self._tail) > _BLOCK_SIZE:
            self._blocks.append(self._tail)
            self._block_starts.append(self._tail_start)
            self._tail = ""
            self._tail_start = self.length
        self._tail += text
        self.length += len(text)

    def slice(self, start: int, end: int) -> str:
        """Return the text from `start` to `end`. `start` must not lie in a freed block."""
        tail_start = self._tail_start
        if start >= tail_start:
            return self._tail[start - tail_start : end - tail_start]
        if start >= end:
            return ""
        first = bisect_right(self._block_starts, start) - 1
        pieces = self._blocks[first : bisect_right(self._block_starts, end - 1)]
        first_start = self._block_starts[first]
        if end > tail_start:
            pieces.append(self._tail)
            last_start = tail_start
        else:
            last_start = self._block_starts[first + len(pieces) - 1]
        # The ends are cut before joining, since one block may be a huge delta.
        pieces[-1] = pieces[-1][max(start - last_start, 0) : end - last_start]
        if len(pieces) > 1:
            pieces[0] = pieces[0][start - first_start :]
        return "".join(pieces)

    def forget_before(self, offset: int) -> None:
        """Free the blocks that lie wholly before `offset`."""
        count = bisect_right(self._block_starts, offset) - 1
        if count > 0:
            del self._blocks[:count]
            del self._block_starts[:count]
