import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.server import Server

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    """No test may depend on the developer's keys, settings or installed plugins."""
    for name in list(os.environ):
        if name.startswith(("STREAMHOOKS_", "OPENAI_")) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("STREAMHOOKS_AUTOLOAD", "0")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture(params=["asyncio", "trio"])
def backend(request):
    return request.param


@pytest.fixture
def quick_backoff(monkeypatch):
    monkeypatch.setattr("streamhooks.providers.backoff.FIRST_DELAY", 0.001)
