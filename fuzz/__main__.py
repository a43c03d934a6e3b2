"""python -m fuzz TARGET [SECONDS]: runs one target under atheris."""

from __future__ import annotations

import argparse
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import atheris


def main() -> None:
    with atheris.instrument_imports(include=["streamhooks", "streamhooks_rules"]):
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
    for number, seed in enumerate(SEEDS.get(options.target, [bytes(range(7, 250, 5))])):
        (corpus / str(number)).write_bytes(seed)
    flags = [f"-max_total_time={options.seconds}", "-max_len=400", "-timeout=20"]

    def test(data: bytes) -> None:
        TARGETS[options.target](data)

    atheris.Setup(["fuzz", *flags, f"-artifact_prefix={corpus}/", str(corpus)], test)
    atheris.Fuzz()


main()
