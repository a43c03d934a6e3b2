"""Handles a prefill, the start of a reply that the model continues, that ends in white space."""

from streamhooks._util.text_buffer import common_start


class TrailingSpace:
    """A token carries its space in front, so a model continues "the " badly and "the" well.

    Send `trimmed`, and pass the continuation through `skip`, which drops the white space that the
    model writes again.
    """

    def __init__(self, prefill: str) -> None:
        self.trimmed = prefill.rstrip()
        self._removed_space = prefill[len(self.trimmed) :]

    def skip(self, text: str) -> str:
        if not self._removed_space:
            return text
        repeated = common_start(text, self._removed_space)
        if repeated == len(text):  # the next piece may repeat more of it
            self._removed_space = self._removed_space[repeated:]
        else:
            self._removed_space = ""
        return text[repeated:]
