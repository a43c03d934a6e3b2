"""Whether to try again after an abort, and with what request."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from streamhooks import limits
from streamhooks.hooks.verdicts import CONTEXTS, Context, Retry
from streamhooks.types.messages import Message, TextPart, text_message
from streamhooks.types.request import Request

DEFAULT_RETRIES = 3

START_OVER = "Your reply was stopped. Write it again."
CONTINUE = "Continue your reply from exactly where it stopped. Do not repeat any of it."


class Retries:
    """The retries of one step."""

    def __init__(self, ceiling: int | None) -> None:
        self._ceiling = limits.RETRIES if ceiling is None else min(ceiling, limits.RETRIES)
        self._named: list[int] = []
        self.used = 0
        self.corrections: dict[str, None] = {}
        self.avoid: dict[str, None] = {}

    @property
    def left(self) -> int:
        bound = min(self._ceiling, min(self._named, default=DEFAULT_RETRIES))
        return max(bound - self.used, 0)

    def grant(self, asked: Sequence[Retry]) -> bool:
        """Use up a retry, if one is asked for and one is left."""
        self._named += [retry.max_retries for retry in asked if retry.max_retries is not None]
        if not asked or not self.left:
            return False
        self.used += 1
        self.corrections |= dict.fromkeys(retry.message for retry in asked if retry.message)
        self.avoid |= dict.fromkeys(string for retry in asked for string in retry.avoid)
        return True


def choose_context(asked: Sequence[Retry], *, append_only: bool, can_resume: bool) -> Context:
    if append_only:
        return "resume" if can_resume else "discard"
    named = {retry.context for retry in asked}
    context: Context = next((context for context in CONTEXTS if context in named), "discard")
    if context == "resume" and not can_resume:
        return "discard"
    return context


def retry_request(
    request: Request, retries: Retries, context: Context, released: str, *, prefill: bool
) -> Request:
    """The step's first request, with the corrections and as much of the reply as `context` keeps.

    Only the text of a partial reply goes back: its calls have no answer, and its reasoning may have
    no signature.
    """
    corrections = list(retries.corrections)
    with_notes = partial(_with_user_text, cached="cache_control" in request.extra)
    history = list(request.messages)
    # The caller's own prefill, or a turn that the provider paused, has to stay last.
    begun = [history.pop()] if history and history[-1].role == "assistant" else []
    if context == "discard" or not released.strip():
        history = with_notes(history, corrections) + begun
    elif context == "resume" and prefill:
        history = with_notes(history, corrections) + _continued(begun, released)
    elif context == "resume":
        history = with_notes(history + _continued(begun, released), [*corrections, CONTINUE])
    else:
        history = with_notes(history + _continued(begun, released), corrections or [START_OVER])
        if _is_only_text(begun):
            history += begun
    avoid = (*request.avoid, *retries.avoid)
    return request.model_copy(update={"messages": tuple(history), "avoid": avoid})


def _continued(begun: list[Message], text: str) -> list[Message]:
    if _is_only_text(begun):
        return [text_message("assistant", "".join(message.text for message in begun) + text)]
    return [Message(role="assistant", content=(*begun[0].content, TextPart(text=text)))]


def _is_only_text(messages: list[Message]) -> bool:
    return all(isinstance(p, TextPart) and p.text for message in messages for p in message.content)


def _with_user_text(history: list[Message], notes: Sequence[str], *, cached: bool) -> list[Message]:
    """Many chat templates refuse two user messages in a row, so the notes join a last one.

    A part that may be in the provider's cache stays as it is, and they are a new part after it.
    What else an API asks of a history is for its wire to see to.
    """
    if not notes:
        return history
    text = "\n\n".join(notes)
    if not history or history[-1].role != "user":
        return [*history, text_message("user", text)]
    parts = list(history[-1].content)
    last = parts[-1] if parts else None
    if not isinstance(last, TextPart):
        parts.append(TextPart(text=text))
    elif cached or last.provider_data:  # a relayed block, which may have a mark of its own
        parts.append(TextPart(text=f"\n\n{text}"))
    else:
        parts[-1] = last.model_copy(update={"text": f"{last.text}\n\n{text}"})
    return [*history[:-1], Message(role="user", content=tuple(parts))]
