"""Checks named values against a function's signature, with pydantic."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.fields import FieldInfo


class Signature:
    def __init__(self, target: Callable[..., Any], *, arbitrary_types: bool = False) -> None:
        try:
            signature = inspect.signature(target, eval_str=True)
        except NameError:
            if not arbitrary_types:
                raise
            signature = inspect.signature(target)  # a name imported only for type checkers
        # What a partial has bound is the program's choice, and not to be overruled.
        bound = target.keywords if isinstance(target, partial) else {}
        parameters = [p for p in signature.parameters.values() if p.name not in bound]
        self._named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        self.names = [parameter.name for parameter in self._named]
        self.open_ended = not bound and any(p.kind is p.VAR_KEYWORD for p in parameters)
        self.returns = _or_any(signature.return_annotation)
        config = ConfigDict(
            extra="allow" if self.open_ended else "forbid",
            arbitrary_types_allowed=arbitrary_types,
            hide_input_in_errors=True,
        )
        # Under aliases, so that a parameter may share its name with an attribute of `BaseModel`.
        fields: dict[str, Any] = {f"field_{p.name}": _field(p) for p in self._named}
        module = getattr(target, "__module__", None) or __name__
        self.model = create_model("Arguments", __config__=config, __module__=module, **fields)

    def bind(self, checked: BaseModel) -> tuple[list[Any], dict[str, Any]]:
        """The positional and the keyword arguments for an instance of `model`."""
        values = {p.name: getattr(checked, f"field_{p.name}") for p in self._named}
        positional = [values.pop(p.name) for p in self._named if p.kind is p.POSITIONAL_ONLY]
        given = {p.name for p in self._named if isinstance(p.default, FieldInfo)}
        given |= {name.removeprefix("field_") for name in checked.model_fields_set}
        keywords = {name: value for name, value in values.items() if name in given}
        return positional, {**(checked.model_extra or {}), **keywords}


def _or_any(annotation: Any) -> Any:
    unknown = annotation is inspect.Parameter.empty or isinstance(annotation, str)
    return Any if unknown else annotation


def _field(parameter: inspect.Parameter) -> tuple[Any, Any]:
    annotation: Any = Annotated[_or_any(parameter.annotation), Field(alias=parameter.name)]
    return annotation, ... if parameter.default is parameter.empty else parameter.default
