"""Runs a slow function for many runs at once: in batches, and off the event loop.

No batch waits to be filled. An item that finds the worker idle starts at once, and the items that
arrive while it is busy make up the next batch.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from itertools import islice
from typing import Generic, TypeVar

import anyio

from streamhooks import ConfigError

Item = TypeVar("Item")
Answer = TypeVar("Answer")

BatchFunction = Callable[[list[Item]], Sequence[Answer]]


class Batcher(Generic[Item, Answer]):
    """Serves the function that `load` returns, which gives one answer for each item of a list.

    Return `lifespan()` from the plugin's hook of that name, and await `run` in its checks. Both
    `load` and the function are called in a thread.
    """

    def __init__(
        self, load: Callable[[], BatchFunction[Item, Answer]], *, batch_size: int = 16
    ) -> None:
        if not isinstance(batch_size, int) or batch_size < 1:
            raise ConfigError(f"batch_size is a whole number from 1 up, not {batch_size!r}")
        self._load = load
        self._batch_size = batch_size
        # There are several if independent clients were given the same plugin object.
        self._workers: list[_Worker[Item, Answer]] = []

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        function = await anyio.to_thread.run_sync(self._load, abandon_on_cancel=True)
        worker = _Worker(function, self._batch_size)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(worker.serve)
            self._workers.append(worker)
            try:
                yield
            finally:
                self._workers.remove(worker)
                worker.close()

    async def run(self, item: Item) -> Answer:
        """Raises what the function raises for this item. Other callers are not affected."""
        [answer] = await self.run_all([item])
        return answer

    async def run_all(self, items: Sequence[Item]) -> list[Answer]:
        """The answers in order. Items queue a batch at a time, so other callers get their turn."""
        answers: list[Answer] = []
        for start in range(0, len(items), self._batch_size):
            answers += await self._worker().submit(items[start : start + self._batch_size])
        return answers

    def _worker(self) -> _Worker[Item, Answer]:
        for worker in tuple(self._workers):
            if worker.thread == threading.get_ident():
                return worker
        raise ConfigError("the model is not loaded, since its plugin's lifespan is not open")


class _Job(Generic[Item, Answer]):
    answer: Answer

    def __init__(self, item: Item) -> None:
        self.item = item
        self.error: Exception | None = None
        self.is_wanted = True
        self.done = anyio.Event()

    async def result(self) -> Answer:
        await self.done.wait()
        if self.error is not None:
            raise self.error
        return self.answer


class _Worker(Generic[Item, Answer]):
    """The queue of one event loop. A job leaves it only when it is done or no longer wanted."""

    def __init__(self, function: BatchFunction[Item, Answer], batch_size: int) -> None:
        self.thread = threading.get_ident()
        self._function = function
        self._batch_size = batch_size
        self._queue: deque[_Job[Item, Answer]] = deque()
        self._woken = anyio.Event()
        self._is_closed = False
        self._own_thread = anyio.CapacityLimiter(1)  # slow tools may have used up the default

    async def submit(self, items: Sequence[Item]) -> list[Answer]:
        jobs: list[_Job[Item, Answer]] = [_Job(item) for item in items]
        self._queue.extend(jobs)
        self._woken.set()
        try:
            return [await job.result() for job in jobs]
        finally:
            for job in jobs:
                job.is_wanted = False

    def close(self) -> None:
        """Let `serve` end, once it has answered the callers who are still waiting."""
        self._is_closed = True
        self._woken.set()

    async def serve(self) -> None:
        try:
            while self._queue or not self._is_closed:
                await self._woken.wait()
                self._woken = anyio.Event()
                while self._queue:
                    await self._serve_batch()
        finally:
            # Or the thread of the last batch might free the model. It is a daemon, and torch
            # aborts the process if one does that while Python exits.
            del self._function
            for job in self._queue:
                job.error = RuntimeError("the model was closed before it answered")
                job.done.set()

    async def _serve_batch(self) -> None:
        self._queue = deque(job for job in self._queue if job.is_wanted)
        if batch := list(islice(self._queue, self._batch_size)):
            await anyio.to_thread.run_sync(self._answer, batch, limiter=self._own_thread)
        for _ in batch:
            self._queue.popleft().done.set()

    def _answer(self, batch: list[_Job[Item, Answer]]) -> None:
        try:
            answers = self._function([job.item for job in batch])
            for job, answer in zip(batch, answers, strict=True):
                job.answer = answer
        except Exception as error:
            if len(batch) == 1:
                batch[0].error = error
                return
            for job in batch:  # find the item that is to blame, so that only its run fails
                self._answer([job])
