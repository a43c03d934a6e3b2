"""What `secrets`, `pii` and `loops` find in ordinary text, and what they miss.

docs/detection.md has the method and the figures.
"""

from __future__ import annotations

import argparse
import json
import random
import re
import sysconfig
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from benchmarks import positives
from benchmarks.texts import SHARED
from streamhooks import Guard
from streamhooks_loops.repetition import Repetition, Thresholds
from streamhooks_pii.detectors import detectors
from streamhooks_pii.national_ids import national_id_detector
from streamhooks_secrets.detectors import DETECTORS

SECRET_KINDS, PII_KINDS = list(DETECTORS), detectors("US")
SECRETS, PII = Guard(SECRET_KINDS), Guard(PII_KINDS)

_SETTINGS = ("Use {}.", "{}", 'value = "{}"\n', "- **{}**, then", "({})")
_CUED_SETTINGS = {"card": "My card is {}.", "phone, US, any digits": "Call {}."}
# These patterns of gitleaks also match text around the secret, which need not be replaced.
_SECRET_WITHIN = {
    "azure-ad-client-secret": r"[\w~.]{3}\dQ~[\w~.-]*[\w~-]",
    "freemius-secret-key": r"sk_\S{29}",
    "microsoft-teams-webhook": r"webhookb2/.*",
    "openshift-user-token": r"sha256~[\w-]{43}",
    "sentry-org-token": r".*_[\w+/]{43}",
    "sidekiq-sensitive-url": r"\w{8}:\w{8}",
}


def recorded_replies(shared: Path) -> Iterator[tuple[str, str]]:
    for path in sorted(shared.glob("streams/*/*/case.json")):
        expected = json.loads(path.read_text()).get("expected") or {}
        yield from ((path.parent.name, expected.get(key) or "") for key in ("text", "reasoning"))


def standard_library(*, tests: bool) -> Iterator[tuple[str, str]]:
    root = Path(sysconfig.get_path("stdlib"))
    for path in sorted(root.rglob("*.py")):
        parts = path.relative_to(root).parts
        is_test = not {"test", "tests", "idle_test"}.isdisjoint(parts)
        if "site-packages" not in parts and is_test == tests:
            yield "/".join(parts), path.read_text(errors="replace")


def alarms(text: str) -> Iterator[tuple[str, int, int]]:
    for plugin, guard, kinds in (("secrets", SECRETS, SECRET_KINDS), ("pii", PII, PII_KINDS)):
        for match in guard.find(text):
            yield f"{plugin}: {kinds[match.pattern].name}", match.start, match.end
    repetition = Repetition(Thresholds())
    for start in range(0, len(text), 64):
        if repetition.feed(text[start : start + 64]):
            yield "loops", start, start + 64


def count_alarms(title: str, documents: Iterable[tuple[str, str]], *, show: bool) -> None:
    counts: Counter[str] = Counter()
    size = 0
    for name, text in documents:
        size += len(text)
        for kind, start, end in alarms(text):
            counts[kind] += 1
            if show:
                context = text[max(start - 30, 0) : start], text[start:end][:70], text[end:][:15]
                print(kind, name, *map(repr, context), sep="\t")
    print(f"{title}, {size:,} characters: {dict(sorted(counts.items()))}", flush=True)


def is_covered(guard: Guard, value: str, setting: str) -> bool:
    """Found means that all of it would be replaced."""
    start = setting.index("{")
    matches = guard.find(setting.format(value))
    return any(m.start <= start and start + len(value) <= m.end for m in matches)


def count_key_shapes(shared: Path, count: int) -> None:
    """Run `secrets` on samples of each pattern with which gitleaks knows a key by its shape."""
    chance = random.Random(1)
    for rule in json.loads((shared / "patterns/gitleaks.json").read_text()):
        if "{0,50}?" in rule["pattern"]:
            continue  # known by a word nearby, and not by a shape
        samples = (positives.text_matching(rule["pattern"], chance) for _ in range(count))
        shown = [
            characters_shown(sample, _SECRET_WITHIN.get(rule["id"], ".*"), chance.choice(_SETTINGS))
            for sample in samples
            if sample
        ]
        missed = sum(map(bool, shown))
        print(f"secrets: {rule['id']}: missed {missed} of {len(shown)}, by at most {max(shown)}")


def characters_shown(sample: str, secret_pattern: str, setting: str) -> int:
    """Return how many characters of the secret within `sample` would not be replaced."""
    secret = re.search(secret_pattern, sample, re.DOTALL)
    assert secret is not None
    offset = setting.index("{")
    shown = set(range(offset + secret.start(), offset + secret.end()))
    for match in SECRETS.find(setting.format(sample)):
        shown -= set(range(match.start, match.end))
    return len(shown)


def count_misses(shared: Path, count: int) -> None:
    chance = random.Random(1)
    found: defaultdict[str, list[bool]] = defaultdict(list)
    credentials = [*positives.credentials(count), *positives.labelled_credentials(count)]
    for kind, value, setting in credentials:
        found[f"secrets: {kind}"].append(is_covered(SECRETS, value, setting))
    for kind, value in positives.personal_data(count):
        found[f"pii: {kind}"].append(is_covered(PII, value, chance.choice(_SETTINGS)))
        if cued := _CUED_SETTINGS.get(kind):
            found[f"pii: {kind}, after a cue"].append(is_covered(PII, value, cued))
    for region, numbers in groupby(positives.national_ids(count // 5), key=itemgetter(0)):
        guard = Guard(national_id_detector(region))
        found[f"pii: national ID, {region}"] = [
            is_covered(guard, number, "My ID number is {}.") for _, number in numbers
        ]
    prose = "".join(text for _, text in recorded_replies(shared))
    for kind, text in positives.loops(prose, count):
        found[f"loops: {kind}"].append(Repetition(Thresholds()).feed(text))
    for kind, outcomes in found.items():
        print(f"{kind}: missed {outcomes.count(False)} of {len(outcomes)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=SHARED, help="has streams/ and patterns/")
    parser.add_argument("--show", action="store_true", help="print each alarm")
    parser.add_argument("--only", choices=["alarms", "misses"])
    options = parser.parse_args()
    if not (options.shared / "streams").is_dir():
        parser.error(f"{options.shared} has no streams folder")
    if options.only != "misses":
        count_alarms("recorded replies", recorded_replies(options.shared), show=options.show)
        count_alarms("standard library", standard_library(tests=False), show=options.show)
        count_alarms("its tests", standard_library(tests=True), show=options.show)
    if options.only != "alarms":
        count_key_shapes(options.shared, 50)
        count_misses(options.shared, 500)


if __name__ == "__main__":
    main()
