"""How long a paced stream through the proxy stands still while the proxy does something else."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection
from itertools import pairwise

from benchmarks.histories import PATHS
from benchmarks.proxies import RunningProxy
from benchmarks.short_replies import PACE


def longest_stall(proxy: RunningProxy, action: Callable[[], object]) -> float:
    """The most seconds between two deltas of another stream during `action`, less their pace."""
    arrivals: list[float] = []
    is_over = threading.Event()
    body = {"model": "paced", "stream": True, "messages": [{"role": "user", "content": "Go on."}]}
    with closing(HTTPConnection("127.0.0.1", proxy.port, timeout=120)) as connection:
        connection.request("POST", PATHS["chat"], json.dumps(body))
        response = connection.getresponse()
        for _ in range(20):  # until it runs at its pace
            response.readline()

        def listen() -> None:
            while response.readline():
                arrivals.append(time.monotonic())
                if is_over.is_set():
                    return

        arrivals.append(time.monotonic())
        listener = threading.Thread(target=listen)
        listener.start()
        try:
            action()
        finally:
            is_over.set()
            listener.join()
    return max(later - earlier for earlier, later in pairwise(arrivals)) - PACE
