"""A few seeded inputs keep the fuzz targets working. Each past finding is pinned here too."""

import random

import pytest

from fuzz import replies
from fuzz.targets import ON_RECORDINGS, TARGETS
from fuzz.text_parsers import SEEDS
from streamhooks.events import TextDelta
from tests.support.runs import play
from tests.support.shared import needs_shared


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[needs_shared] * (n in ON_RECORDINGS)) for n in TARGETS]
)
def test_no_fault_on_seeded_input(name):
    chance = random.Random(1)
    try:
        for data in SEEDS.get(name) or [chance.randbytes(60) for _ in range(100)]:
            assert TARGETS[name](data) is None
    finally:
        replies.close()


async def test_an_index_that_is_no_number():
    assert "a malformed text_delta" in str((await play([TextDelta([], "a")])).result.error)
