"""python -m fuzz TARGET [SECONDS]: runs one target under atheris."""

from __future__ import annotations

import argparse
import random
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import atheris

_INSTRUMENTED = [
    "streamhooks",
    *(f"streamhooks_{plugin}" for plugin in ("links", "recital", "rules", "schema")),
]


def main() -> None:
    with atheris.instrument_imports(include=_INSTRUMENTED):
        from fuzz.targets import TARGETS
        from fuzz.text_parsers import SEEDS

        for wire in import_module("streamhooks.wires").WIRE_NAMES:
            import_module("streamhooks.wires").load_wire(wire)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("seconds", type=int, nargs="?", default=120)
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # `re` warns of odd sets
    corpus = Path(tempfile.mkdtemp(prefix="streamhooks-fuzz-"))
    any_choices = [random.Random(seed).randbytes(120) for seed in range(200)]
    for number, seed in enumerate(SEEDS.get(options.target, any_choices)):
        (corpus / str(number)).write_bytes(seed)
    flags = [f"-max_total_time={options.seconds}", "-max_len=400", "-timeout=20"]

    def test(data: bytes) -> None:
        TARGETS[options.target](data)

    atheris.Setup(["fuzz", *flags, f"-artifact_prefix={corpus}/", str(corpus)], test)
    atheris.Fuzz()


main()
