"""Runs Presidio's default analyzer for `benchmarks.pii`, in Presidio's own environment.

It reads `{"texts": [...], "jobs": {NAME: [ENTITY, ...]}}` from standard input, and writes the
spans in each text and the CPU seconds for each job.
"""

from __future__ import annotations

import json
import sys
import time
from importlib.util import find_spec

from presidio_analyzer import AnalyzerEngine  # type: ignore[import-not-found]

MODEL = "en_core_web_lg"


def main() -> None:
    if find_spec(MODEL) is None:
        sys.exit(f"Presidio needs its model: {sys.executable} -m spacy download {MODEL}")
    order = json.load(sys.stdin)
    texts = order["texts"]
    analyzer = AnalyzerEngine()
    analyzer.analyze(order["warm_up"], language="en")
    results = {}
    for name, entities in order["jobs"].items():
        began = time.process_time()
        found = [analyzer.analyze(text, language="en", entities=entities) for text in texts]
        seconds = time.process_time() - began
        spans = [[(result.start, result.end) for result in row] for row in found]
        results[name] = {"spans": spans, "seconds": seconds}
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    main()
