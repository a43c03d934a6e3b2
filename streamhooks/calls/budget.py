"""What reading the code of one call may cost."""

from __future__ import annotations

from streamhooks import limits
from streamhooks.calls.grammars import TooComplexError

_COPIES = 16


class Budget:
    """All the scripts of a call share one, since a loop in JavaScript can run many.

    Each method raises `TooComplexError` once its share is used up.
    """

    def __init__(self) -> None:
        self._characters = limits.CODE_CHARACTERS
        self._code = limits.CODE_CHARACTERS
        self._tokens = limits.SHELL_TOKENS

    def allow_for(self, text: str) -> None:
        """A longer text may be copied more."""
        self._characters = max(self._characters, 0) + _COPIES * len(text)

    def copy(self, characters: int) -> None:
        """Variables and `eval` can double a text at each step, so all copying is paid for."""
        self._characters -= characters
        if self._characters < 0:
            raise TooComplexError

    def parse(self, code: str) -> None:
        self._code -= len(code)
        if self._code < 0:
            raise TooComplexError

    def take_token(self) -> None:
        self._tokens -= 1
        if self._tokens < 0:
            raise TooComplexError
