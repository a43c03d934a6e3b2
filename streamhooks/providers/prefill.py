"""Prefill that ends in white space."""

from streamhooks._util.text_buffer import common_start


class TrailingSpace:
    """A token carries its space in front, so a model continues "the " badly and "the" well.

    Send `trimmed`, and pass the continuation through `skip`, which drops the white space that the
    model writes again.
    """

    def __init__(self, prefill: str) -> None:
        self.trimmed = prefill.rstrip()
        self._owed = prefill[len(self.trimmed) :]

    def skip(self, text: str) -> str:
        if not self._owed:
            return text
        repeated = common_start(text, self._owed)
        self._owed = self._owed[repeated:] if repeated == len(text) else ""
        return text[repeated:]
