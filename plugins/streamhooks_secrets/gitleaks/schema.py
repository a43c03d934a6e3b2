"""The tables of a gitleaks.toml. Its keys may be in any letter case, so they are read in lower."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from streamhooks_secrets.gitleaks.go_syntax import to_python


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _in_lower_case(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


_OneOrMany = BeforeValidator(_as_list)
_Strings = Annotated[list[str], _OneOrMany]
_Words = Annotated[list[Annotated[str, AfterValidator(str.lower)]], _OneOrMany]
_Regex = Annotated[str, AfterValidator(lambda source: source and to_python(source))]


class Table(BaseModel):
    """Unknown keys are kept, so that they can be named."""

    model_config = ConfigDict(extra="allow", hide_input_in_errors=True, defer_build=True)

    description: str = ""

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, data: Any) -> Any:
        return {k.lower(): value for k, value in data.items()} if isinstance(data, dict) else data


class Allowlist(Table):
    condition: Annotated[Literal["", "or", "||", "and", "&&"], BeforeValidator(_in_lower_case)] = ""
    regexes: Annotated[list[_Regex], _OneOrMany] = []
    regextarget: Literal["", "secret", "match", "line"] = ""
    stopwords: _Words = []
    paths: _Strings = []
    commits: _Strings = []
    targetrules: _Strings = []

    @property
    def needs_all(self) -> bool:
        return self.condition in ("and", "&&")


class _WithAllowlists(Table):
    allowlist: Allowlist | None = None  # the older form
    allowlists: Annotated[list[Allowlist], _OneOrMany] = []

    @model_validator(mode="after")
    def _join_the_forms(self) -> _WithAllowlists:
        if self.allowlist is not None:
            self.allowlists.append(self.allowlist)
            self.allowlist = None
        return self


class Required(Table):
    id: str
    withinlines: int | None = None
    withincolumns: int | None = None


class Rule(_WithAllowlists):
    id: str = Field(min_length=1)
    regex: _Regex = ""
    secretgroup: int = Field(default=0, ge=0)
    entropy: float = Field(default=0, allow_inf_nan=False)
    keywords: _Words = []
    path: str = ""
    required: Annotated[list[Required], _OneOrMany] = []
    skipreport: bool = False
    tags: _Strings = []


class Extend(Table):
    path: str = ""
    url: str = ""
    usedefault: bool = False
    disabledrules: _Strings = []


class Document(_WithAllowlists):
    title: str = ""
    minversion: str = ""
    extend: Extend = Field(default_factory=Extend)
    rules: Annotated[list[Rule], _OneOrMany] = []
