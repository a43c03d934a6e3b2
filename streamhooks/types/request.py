"""What is asked of a model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pydantic import Field, field_validator

from streamhooks.types.messages import Frozen, Message
from streamhooks.types.tools import Tool, one_of_each_name


class Request(Frozen):
    """One request. A last message from the assistant is a prefill, for the model to continue."""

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
    extra: dict[str, Any] = {}

    @field_validator("stop", mode="before")
    @classmethod
    def _one_or_many(cls, stop: Any) -> Any:
        return (stop,) if isinstance(stop, str) else stop or ()

    @field_validator("tools")
    @classmethod
    def _one_of_each_name(cls, tools: tuple[Tool, ...]) -> tuple[Tool, ...]:
        return one_of_each_name(tools)

    @property
    def prefill(self) -> str | None:
        """The text that the model is to continue, if the last message is the assistant's."""
        last = self.messages[-1] if self.messages else None
        return last.text if last and last.role == "assistant" else None

    def to_dicts(self) -> list[dict[str, Any]]:
        """The system prompt and the messages, as OpenAI-style messages."""
        system = [{"role": "system", "content": self.system}] if self.system else []
        return system + [entry for message in self.messages for entry in message.to_dicts()]

    def map_text(self, rewrite: Callable[[str], str]) -> Request:
        """A copy with `rewrite` applied to the system prompt and to all text in the messages."""
        return self.model_copy(
            update={
                "system": self.system and rewrite(self.system),
                "messages": tuple(message.map_text(rewrite) for message in self.messages),
            }
        )
