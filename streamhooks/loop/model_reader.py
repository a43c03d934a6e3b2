"""Reads the model's output: in the attempt's own task, or in another once checks run beside it."""

from __future__ import annotations

from collections.abc import AsyncIterable, Callable

from streamhooks._util.closing import close_source
from streamhooks._util.tasks import BackgroundTask
from streamhooks._util.wakeup import Wakeup
from streamhooks.errors import ProviderError
from streamhooks.events import Output
from streamhooks.loop.deadlines import Deadlines, Pull


class ModelReader:
    """`pull()` gives the next output. Nothing is read until it is asked for.

    A check may answer while the model is silent, and a read cannot be put aside and taken up again.
    So `begin_read` has a task do the reading from then on, and the attempt can wait for both.
    """

    pull: Pull

    def __init__(self, changed: Wakeup) -> None:
        self._changed = changed
        self._source: AsyncIterable[Output] | None = None
        self._task: BackgroundTask | None = None
        self._asked = Wakeup()
        self._is_wanted = False
        self._is_reading = False
        self._is_stopped = False
        self._result: tuple[Output] | BaseException | None = None

    def open(self, open_source: Callable[[], AsyncIterable[Output]], deadlines: Deadlines) -> None:
        self._source = open_source()
        self.pull = self._read = deadlines.enforced_on(aiter(self._source).__anext__)

    def move_to_task(self) -> None:
        if self._task is None:
            self._task = BackgroundTask(self._serve)
            self.pull = self._pull_from_task

    def begin_read(self) -> bool:
        """Have the next output read in the background. True once `pull` would not wait."""
        if self._result is None and not (self._is_wanted or self._is_stopped):
            self.move_to_task()
            self._is_wanted = True
            self._asked.notify()
        return self._result is not None

    def stop(self) -> None:
        """Have the task close the stream now. Any task may call this."""
        if self._task is not None and not self._is_stopped:
            self._is_stopped = True
            self._asked.notify()
            if self._is_reading:
                self._task.interrupt()

    async def aclose(self) -> None:
        self.stop()
        if self._task is not None:
            await self._task.wait()
        await self._close_source()

    async def _pull_from_task(self) -> Output:
        while not self.begin_read():
            await self._changed.wait()
        result, self._result = self._result, None
        if isinstance(result, BaseException):
            raise result
        assert result is not None
        return result[0]

    async def _serve(self) -> None:
        try:
            while not self._is_stopped:
                if self._is_wanted:
                    await self._read_one()
                else:
                    await self._asked.wait()
        finally:
            if not self._is_stopped:
                self._result = ProviderError("the model's stream was cancelled")
                self._changed.notify()
            await self._close_source()

    async def _read_one(self) -> None:
        self._is_reading = True
        try:
            self._result = (await self._read(),)
        except Exception as error:  # the end of the stream is one of these
            self._result = error
        finally:
            self._is_reading = self._is_wanted = False
        self._changed.notify()

    async def _close_source(self) -> None:
        source, self._source = self._source, None
        await close_source(source)
