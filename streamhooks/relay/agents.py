"""What we know of each coding agent: how to tell it, its session, and how to make it stop.

An SDK hands an error to its program. An agent has its own idea of each error, and may send the
request again and again, or change its model, without ever showing the message.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import Enum, auto

from streamhooks._util.http_response import Headers
from streamhooks.relay.headers import value_of
from streamhooks.wires.codec import Json


class BlockForm(Enum):
    """A way to tell a client that its reply is blocked for good."""

    #: A 400, or the API's error event once the stream has begun. SDKs get this.
    ERROR = auto()
    #: A 200 with the message as text, and then the error event.
    TEXT_THEN_ERROR = auto()
    #: A 200 with a response that has failed, or with the error event in an API without those.
    FAILED_RESPONSE = auto()
    #: An ordinary reply that ends with the message.
    REPLY = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Agent:
    """One coding agent. A client may also give its `name` in `x-streamhooks-agent`."""

    name: str
    #: Headers, each with a regular expression for the start of its value. One match is enough.
    marks: tuple[tuple[bytes, str], ...]
    #: The headers that may hold its session's id, the best first.
    session_headers: tuple[bytes, ...] = ()
    #: Or else, the path to a field of the body, and a regular expression whose group is the id.
    session_field: tuple[tuple[str, ...], str] | None = None
    #: The form of a block before a stream has begun, after that, and where there is no stream.
    before_output: BlockForm = BlockForm.ERROR
    after_output: BlockForm = BlockForm.ERROR
    without_stream: BlockForm = BlockForm.ERROR
    #: The error's code, which must be one that the agent takes as final.
    code: str = "stream_aborted"
    #: How a `REPLY`, or a reply with a fallback, ends.
    finish_reason: str = "stop"
    #: Whether it searches an error's message for signs of a passing fault, and then tries again.
    reads_messages: bool = False

    def block_form(self, message: str, *, streaming: bool, has_begun: bool) -> BlockForm:
        if self.reads_messages and _SOUNDS_TRANSIENT.search(message):
            return BlockForm.REPLY
        if not streaming:
            return self.without_stream
        return self.after_output if has_begun else self.before_output


# A rule may well be called `no-timeouts`. This is wider than any agent's own list.
_SOUNDS_TRANSIENT = re.compile(
    r"429|5\d\d|overload|limit|too (?:many|long|large)|unavailable|exhaust|exceed|capacity|context"
    r"|error|connect|network|socket|fetch|closed|ended|reset|terminat|timed?.?out|again"
    r"|(?<!no )retry",
    re.IGNORECASE,
)
_CACHE_KEY = (("prompt_cache_key",), "(?s)(.+)")

AGENTS = (
    # It takes a 400 for a feature that the model lacks, and moves to an older model. After an
    # error in a stream that has had no text, it asks again without a stream.
    Agent(
        name="claude-code",
        marks=((b"user-agent", "claude-(?:cli|code)/"), (b"x-claude-code-session-id", "")),
        session_headers=(b"x-claude-code-session-id",),
        session_field=(("metadata", "user_id"), r'(?:_session_|"session_id":\s*")([\w-]+)'),
        before_output=BlockForm.TEXT_THEN_ERROR,
        after_output=BlockForm.TEXT_THEN_ERROR,
        without_stream=BlockForm.REPLY,
    ),
    # It ignores an `error` event, and connects again since the stream has no proper end.
    Agent(
        name="codex",
        marks=((b"user-agent", "codex"), (b"originator", "codex")),
        session_headers=(b"session-id", b"session_id"),
        session_field=_CACHE_KEY,
        before_output=BlockForm.FAILED_RESPONSE,
        after_output=BlockForm.FAILED_RESPONSE,
        code="invalid_prompt",
    ),
    Agent(
        name="opencode",
        marks=((b"user-agent", "opencode/"), (b"originator", "opencode")),
        session_headers=(b"x-opencode-session-id", b"x-session-affinity"),
        session_field=_CACHE_KEY,
        after_output=BlockForm.FAILED_RESPONSE,
        code="invalid_prompt",
        reads_messages=True,
    ),
    # It misses an error in a stream, and asks again for lack of text or of a finish reason.
    Agent(
        name="gemini-cli",
        marks=((b"user-agent", "GeminiCLI|.*proxy_client=geminicli"),),
        after_output=BlockForm.REPLY,
        finish_reason="content_filter",
    ),
    # To most providers it sends only the headers of their SDK, and then passes for that.
    Agent(
        name="pi",
        marks=((b"user-agent", "pi(?:-coding-agent)?[ /]"), (b"originator", "pi$")),
        session_headers=(b"session_id", b"x-session-affinity"),
        session_field=_CACHE_KEY,
        reads_messages=True,
    ),
)

_SESSION_ID = re.compile(r"[!-~]{1,200}")


def find_agent(headers: Headers) -> Agent | None:
    """Return the agent that sent these headers, or `None` for any other client."""
    named = value_of(headers, b"x-streamhooks-agent")
    for agent in AGENTS:
        if agent.name == named:
            return agent
    for agent in AGENTS:
        for name, pattern in agent.marks:
            value = value_of(headers, name)
            if value is not None and re.match(pattern, value, re.IGNORECASE):
                return agent
    return None


def session_id_of(agent: Agent | None, headers: Headers, body: Json) -> str | None:
    """Return the session that a request names in our own header, or else in an agent's way."""
    given = value_of(headers, b"x-streamhooks-session")
    if given is not None:
        return given
    # An agent that passes for an SDK may still send its session's header.
    senders = [agent] if agent else AGENTS
    found = [value_of(headers, name) for sender in senders for name in sender.session_headers]
    if agent and agent.session_field:
        found.append(_from_body(body, *agent.session_field))
    return next((value for value in found if value and _SESSION_ID.fullmatch(value)), None)


def _from_body(body: Json, path: tuple[str, ...], pattern: str) -> str | None:
    value: object = body
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    match = re.search(pattern, value) if isinstance(value, str) else None
    return match[1] if match else None
