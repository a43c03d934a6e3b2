"""What is asked of a model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pydantic import Field, field_validator

from streamhooks.types.messages import Frozen, Message
from streamhooks.types.reply_format import reply_schema_in
from streamhooks.types.tools import Tool, one_of_each_name


class Request(Frozen):
    """One request to a model: the conversation, the tools and the sampling settings.

    If the last message is the assistant's, it is a prefill for the model to continue. A request is
    immutable; make a changed one with `model_copy(update=...)` or `map_text`.

    Attributes:
        messages: The conversation so far, oldest first.
        system: The system prompt.
        tools: The tools that the model may call. No two have the same name.
        max_tokens: The most tokens that the reply may have. This and the sampling settings after
            it are left to the provider when they are `None`.
        stop: The stop sequences. A single string is accepted too.
        avoid: Strings that the reply must not hold, from `Retry`. A provider that can ban them
            while it samples should. They may be blocked text, so no dump or `repr` has them.
        hidden_tools: In a relayed request, the names of the tools that are no functions, and so are
            not in `tools`. It is `None` if they are not known. Changing it has no effect.
        relayed_schema: Not for plugins: the `reply_schema` of the body of a relayed request.
        extra: Fields for the provider's own request, in the vendor's terms. Objects merge with
            ours, `tools` join ours, and `None` removes a field.
    """

    messages: tuple[Message, ...] = ()
    system: str | None = None
    tools: tuple[Tool, ...] = ()
    max_tokens: int | None = Field(default=None, gt=0)
    temperature: float | None = Field(default=None, ge=0)
    top_p: float | None = Field(default=None, ge=0, le=1)
    top_k: int | None = Field(default=None, gt=0)
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    seed: int | None = None
    stop: tuple[str, ...] = ()
    avoid: tuple[str, ...] = Field(default=(), repr=False, exclude=True)
    hidden_tools: tuple[str, ...] | None = Field(default=None, repr=False, exclude=True)
    relayed_schema: dict[str, Any] | None = Field(default=None, repr=False, exclude=True)
    extra: dict[str, Any] = {}

    @field_validator("stop", mode="before")
    @classmethod
    def _one_or_many(cls, stop: Any) -> Any:
        if isinstance(stop, str):
            return (stop,)
        return stop or ()

    @field_validator("tools")
    @classmethod
    def _one_of_each_name(cls, tools: tuple[Tool, ...]) -> tuple[Tool, ...]:
        return one_of_each_name(tools)

    @property
    def prefill(self) -> str | None:
        """The text that the model is to continue, if the last message is the assistant's."""
        if self.messages and self.messages[-1].role == "assistant":
            return self.messages[-1].text
        return None

    @property
    def reply_schema(self) -> dict[str, Any] | None:
        """The schema that the reply was asked to fit, in a vendor's field like `response_format`.

        It is `{}` if any JSON will do, and `None` if the reply need not be JSON. The schema is as
        it was given, so Gemini's may be in that API's own dialect.
        """
        asked = reply_schema_in(self.extra)
        return self.relayed_schema if asked is None else asked

    def to_dicts(self) -> list[dict[str, Any]]:
        """Return the system prompt and the messages as OpenAI-style dicts."""
        system = [{"role": "system", "content": self.system}] if self.system else []
        return system + [entry for message in self.messages for entry in message.to_dicts()]

    def map_text(self, rewrite: Callable[[str], str]) -> Request:
        """Return a copy with `rewrite` applied to the system prompt and to all messages.

        `Message.map_text` says which text of a message that covers.
        """
        system = rewrite(self.system) if self.system else self.system
        messages = tuple(message.map_text(rewrite) for message in self.messages)
        return self.model_copy(update={"system": system, "messages": messages})
