"""Fixtures that pytest finds wherever streamhooks is installed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import pytest

from streamhooks.client.sync_client import SyncClient
from streamhooks.testing.scripted import ScriptedModel


@pytest.fixture
def no_autoload(monkeypatch: pytest.MonkeyPatch) -> None:
    """Keeps installed plugins off in every client of the test, and in its subprocesses."""
    monkeypatch.setenv("STREAMHOOKS_AUTOLOAD", "0")


@pytest.fixture
def scripted_client(no_autoload: None) -> Iterator[Callable[..., SyncClient]]:
    """`scripted_client(*attempts, **options)` returns a `SyncClient` on a `ScriptedModel`.

    The attempts go to the model, which is the client's `provider`, and the options go to the
    client. Installed plugins stay off, and the client is closed after the test.
    """
    with ExitStack() as clients:

        def build(*attempts: Any, **options: Any) -> SyncClient:
            return clients.enter_context(SyncClient(ScriptedModel(*attempts), **options))

        yield build
