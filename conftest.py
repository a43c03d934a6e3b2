import os

import pytest
from hypothesis import HealthCheck, settings

from streamhooks.providers.pool import TRANSPORT_NAMES
from streamhooks.providers.presets import PRESETS
from tests.support.server import Server

# The hub's token stays, for downloading the model.
PROVIDER_VARIABLES = {
    variable
    for preset in PRESETS.values()
    for variable in (*preset.key_variables, *preset.url_variables)
} - {"HF_TOKEN"}

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
)
settings.register_profile("quick", settings.get_profile("seeded"), max_examples=15)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if "server" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    """No test may depend on the developer's keys, settings or installed plugins."""
    for name in list(os.environ):
        if name.startswith(("STREAMHOOKS_", "AWS_", "GOOGLE_")) or name in PROVIDER_VARIABLES:
            monkeypatch.delenv(name)
    monkeypatch.setenv("STREAMHOOKS_AUTOLOAD", "0")
    # Or botocore would read the developer's profile, and then ask the instance metadata service.
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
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


@pytest.fixture(params=TRANSPORT_NAMES)
def transport(request, monkeypatch, tmp_path):
    """Each transport in turn, for every client of the test, by way of the settings file."""
    path = tmp_path / "transport.toml"
    path.write_text(f'transport = "{request.param}"')
    monkeypatch.setenv("STREAMHOOKS_CONFIG", str(path))
    if request.param == "aiohttp" and request.node.callspec.params.get("backend") == "trio":
        pytest.skip("aiohttp needs asyncio")
    return request.param
