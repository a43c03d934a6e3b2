"""A server on the event loop of the test, which writes whatever bytes the test likes."""

import asyncio
from contextlib import asynccontextmanager, suppress

CHUNKED = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"


def framed(*chunks):
    return b"".join(b"%x\r\n%s\r\n" % (len(each), each) for each in chunks)


@asynccontextmanager
async def raw_server(answer, tls=None):
    """Calls `answer(head, reader, writer)` once a request's head is in, and gives the address."""
    tasks = []

    async def serve(reader, writer):
        tasks.append(asyncio.current_task())
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            await answer(await reader.readuntil(b"\r\n\r\n"), reader, writer)
        writer.transport.abort()

    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls) as listener:
        try:
            yield f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks)
