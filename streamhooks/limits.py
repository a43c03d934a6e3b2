"""The size limits of the core. docs/promises.md lists them, and those of the plugins."""

from typing import Final

EVENT_BYTES: Final = 32 * 2**20
"""One server-sent event, or one non-streaming response."""

RESPONSE_BYTES: Final = 2**30
"""All the events of one response, which bounds what a decoder keeps beside the deltas."""

REPLY_CHARACTERS: Final = 64 * 2**20
"""All the deltas of one attempt."""

REPLY_BLOCKS: Final = 100_000
"""The blocks of one attempt."""

OPEN_BLOCKS: Final = 10_000
"""Those of them that are open at once."""

HELD_CHARACTERS: Final = 32 * 2**20
"""What plugins hold back of one passage."""

DELTA_CHARACTERS: Final = 1024
"""What a `sliceable` hook is given at once. Other tasks can run between such slices."""

CHECKS_IN_FLIGHT: Final = 16
"""The `Pending` checks of one attempt that run at once. Those in shadow are counted apart."""

FILE_BYTES: Final = 256 * 2**20
"""A rule file, a word list, the settings, or a file for `streamhooks replay` or `check`."""

JSON_DEPTH: Final = 128
"""Nesting in a tool call's input."""

CODE_CHARACTERS: Final = 2**20
"""The shell code or JavaScript of one call that is parsed. Quoted here-documents do not count."""

SHELL_TOKENS: Final = 50_000
"""The words, spaces and operators of that shell code."""

JAVASCRIPT_STEPS: Final = 100_000
"""The expressions and statements of that JavaScript, counted again in each turn of a loop."""

JAVASCRIPT_CALLS: Final = 1_000
"""The calls of tools that it makes."""

CODE_DEPTH: Final = 64
"""Nesting in that code, where a wrapper such as `sudo` is a level too."""

PATTERN_SIZE: Final = 500_000
"""Characters of one pattern, both as written and with its counted repeats spelled out."""

BACKTRACKING_SECONDS: Final = 0.5
"""One check of a candidate match, for the patterns that the automaton cannot decide alone."""

BACKTRACKING_SECONDS_A_CHARACTER: Final = 0.0001
"""What all the checks of one matcher in one attempt may take beyond that."""

RETRIES: Final = 10
"""Retries of one step, whatever the plugins and the client ask for."""

ERROR_BODY_BYTES: Final = 2**20
"""What is read of the body of an HTTP error. The rest is dropped."""

REQUEST_BYTES: Final = 32 * 2**20
"""The body of a request to the proxy, unless it is given another limit."""

REQUEST_FRAMES: Final = 10_000
"""The frames of zstd, or members of gzip, in such a body. An empty one takes time too."""

ZSTD_WINDOW_BYTES: Final = 8 * 2**20
"""The window of a request or a response in zstd. Every level up to 19 stays within it."""

REQUEST_DEPTH: Final = 200
"""Nesting in a relayed request, and in the arguments of a call in it. Above `JSON_DEPTH`, since a
call that passed comes back inside the next request."""

CHECKED_CHARACTERS: Final = 5_000
"""A text for `streamhooks.testing.check`, which runs it once for each of its characters."""

BANNED_STRINGS: Final = 16
"""The last so many strings to avoid are sent. vLLM takes 128 sequences of 1,024 tokens in all."""

BANNED_CHARACTERS: Final = 32
"""What a server is sent of each. To ban the start of a string bans all of it."""

RETRIED_RESPONSES: Final = 100_000
"""Relayed responses of which a process remembers the attempt that passed."""
