"""Checks named values against a function's signature, with pydantic."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.fields import FieldInfo

# Fields get a prefix, so that a parameter may share its name with an attribute of `BaseModel`.
_FIELD_PREFIX = "field_"
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class Signature:
    """The parameters of a function or class, as a pydantic model.

    Validate named values with `model`, and pass the result to `bind` to get the call's arguments.

    Attributes:
        names: The parameters that may be given a value.
        open_ended: Whether other names are accepted too, through `**kwargs`.
        returns: The annotation of the return value, or `Any`.
    """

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
        self._named = [parameter for parameter in parameters if parameter.kind not in _VARIADIC]
        self.names = [parameter.name for parameter in self._named]
        takes_kwargs = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
        self.open_ended = takes_kwargs and not bound
        self.returns = _annotation_or_any(signature.return_annotation)
        config = ConfigDict(
            extra="allow" if self.open_ended else "forbid",
            arbitrary_types_allowed=arbitrary_types,
            hide_input_in_errors=True,
        )
        fields: dict[str, Any] = {
            _FIELD_PREFIX + parameter.name: _field(parameter) for parameter in self._named
        }
        module = getattr(target, "__module__", None) or __name__
        self.model = create_model("Arguments", __config__=config, __module__=module, **fields)

    def bind(self, checked: BaseModel) -> tuple[list[Any], dict[str, Any]]:
        """Return the positional and the keyword arguments for an instance of `model`."""
        given = {name.removeprefix(_FIELD_PREFIX) for name in checked.model_fields_set}
        positional = []
        keywords = dict(checked.model_extra or {})
        for parameter in self._named:
            value = getattr(checked, _FIELD_PREFIX + parameter.name)
            # The function applies its own defaults, but only pydantic can resolve a `Field(...)`.
            if parameter.kind is parameter.POSITIONAL_ONLY:
                positional.append(value)
            elif parameter.name in given or isinstance(parameter.default, FieldInfo):
                keywords[parameter.name] = value
        return positional, keywords


def _annotation_or_any(annotation: Any) -> Any:
    unknown = annotation is inspect.Parameter.empty or isinstance(annotation, str)
    return Any if unknown else annotation


def _field(parameter: inspect.Parameter) -> tuple[Any, Any]:
    """Return the annotation and the default of a parameter, as `create_model` takes them."""
    annotation: Any = Annotated[
        _annotation_or_any(parameter.annotation), Field(alias=parameter.name)
    ]
    if parameter.default is parameter.empty:
        return annotation, ...  # pydantic's mark for a required field
    return annotation, parameter.default
