"""The settings of the plugin: one check, or several that share some of theirs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from streamhooks import ConfigError

_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Threshold = Annotated[float, Field(gt=0, lt=1)]  # any other would fire always or never


class Check(BaseModel):
    """One model with its labels, where it looks, and what happens when a label applies."""

    model: _Name
    #: A label without a threshold of its own has `None`.
    labels: dict[_Name, _Threshold | None] = Field(min_length=1)
    threshold: _Threshold = 0.5
    hypothesis: str | None = None
    multi_label: bool | None = None
    batch_size: int = Field(default=16, ge=1)
    every: Literal["sentence", "line", "passage"] = "sentence"
    on: Any = ("text",)  # `Policy` checks it
    action: Literal["retry", "stop", "redact", "warn"] = "retry"
    correction: str | None = None
    replacement: str = "[redacted]"

    @property
    def thresholds(self) -> dict[str, float]:
        return {label: own or self.threshold for label, own in self.labels.items()}

    @field_validator("labels", mode="before")
    @classmethod
    def _as_table(cls, labels: object) -> object:
        if isinstance(labels, str):
            return {labels: None}
        if isinstance(labels, list | tuple | set) and all(isinstance(x, str) for x in labels):
            return dict.fromkeys(labels)
        if not isinstance(labels, Mapping):
            raise ValueError("give a list of labels, or a table with a threshold for each")
        return labels

    @model_validator(mode="after")
    def _has_a_place_for_the_label(self) -> Self:
        if self.hypothesis is not None and "{}" not in self.hypothesis:
            raise ValueError("hypothesis needs {} where the label goes")
        return self


def read_checks(shared: Mapping[str, Any], checks: Sequence[Mapping[str, Any]]) -> list[Check]:
    if not checks:
        return [_read(shared, "")]
    if "labels" in shared:  # they would look like a check, and never fire
        raise ConfigError("with checks, labels go in each check; move these to one of their own")
    return [_read({**shared, **own}, f"check {n}: ") for n, own in enumerate(checks, start=1)]


def _read(settings: Mapping[str, Any], place: str) -> Check:
    for key in settings:
        if key not in Check.model_fields:
            known = ", ".join(Check.model_fields)
            raise ConfigError(f"{place}unknown setting {key!r}; there are: {known}")
    try:
        return Check.model_validate(settings)
    except ValidationError as error:
        problem = error.errors()[0]
        words = [".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")]
        raise ConfigError(place + ": ".join(filter(None, words))) from None
