"""The texts and the patterns that the benchmarks run on."""

from __future__ import annotations

import argparse
import json
import random
import re
import sysconfig
from pathlib import Path
from pydoc_data.topics import topics

SHARED = Path(__file__).parents[2] / "shared"
_FORTUNES = Path("/usr/share/games/fortunes")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_HAN = re.compile("[\u4e00-\u9fff]")


def prose() -> str:
    """Python's own documentation."""
    return "".join(topics.values())


def code() -> str:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(file.read_text(errors="replace") for file in files)


def chinese() -> str:
    """Modern technical prose, sayings and classical verse, with over 5,000 distinct characters."""
    passages = _fortunes("chinese.u8", package="fortunes-zh")
    # Lines are wrapped in mid-sentence, and some passages are mostly tables or commands.
    unwrapped = (re.sub(r"\s*\n\s*", "", passage) for passage in passages)
    return "\n".join(text for text in unwrapped if len(_HAN.findall(text)) > len(text) / 3)


def russian() -> str:
    """Quotations and aphorisms."""
    passages = _fortunes("ru/*.u8", package="fortunes-ru")
    return "\n".join(" ".join(passage.split()) for passage in passages)


def _fortunes(files: str, *, package: str) -> list[str]:
    """The passages of a Debian package, shuffled so that every stretch of them is alike."""
    paths = sorted(_FORTUNES.glob(files))
    if not paths:
        raise SystemExit(f"{_FORTUNES / files} is missing; run: apt-get install {package}")
    passages = []
    for path in paths:
        passages += _COLOUR.sub("", path.read_text("utf-8")).split("\n%\n")
    random.Random(0).shuffle(passages)
    return passages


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
