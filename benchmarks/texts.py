"""The texts and the patterns that the benchmarks run on."""

from __future__ import annotations

import argparse
import json
import re
import sysconfig
from pathlib import Path
from pydoc_data.topics import topics

SHARED = Path(__file__).parents[2] / "shared"


def prose() -> str:
    """Python's own documentation."""
    return "".join(topics.values())


def code() -> str:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(file.read_text(errors="replace") for file in files)


def without_matches(text: str, patterns: list[str]) -> str:
    for pattern in patterns:
        text = re.sub(pattern, " ", text)
    return text


def add_patterns_option(parser: argparse.ArgumentParser) -> None:
    def read(path: str) -> list[str]:
        if not Path(path).is_file():
            parser.error(f'{path} is missing; give --patterns a JSON list of {{"pattern": ...}}')
        return [entry["pattern"] for entry in json.loads(Path(path).read_text())]

    parser.add_argument("--patterns", type=read, default=str(SHARED / "patterns/gitleaks.json"))
