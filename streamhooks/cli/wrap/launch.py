"""How a program is started."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Launch:
    """The arguments after the program's name, and the variables to add to its environment."""

    arguments: list[str]
    variables: dict[str, str] = field(default_factory=dict)
    notice: str | None = None


def option_values(arguments: Sequence[str], *names: str) -> list[str]:
    """The values of an option, written as `--name VALUE`, `--name=VALUE` or `-nVALUE`."""
    values: list[str] = []
    for index, argument in enumerate(arguments):
        if argument == "--":
            break
        for name in names:
            if argument == name:
                values += arguments[index + 1 : index + 2]
            elif argument.startswith(f"{name}=") or (len(name) == 2 and argument.startswith(name)):
                values.append(argument.removeprefix(name).removeprefix("="))
    return values
