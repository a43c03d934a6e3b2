"""Closes streams that someone else wrote."""

from inspect import isawaitable

import anyio

from streamhooks._util.log import logger


async def close_source(source: object) -> None:
    """Close a stream, even under cancellation. A failure to close does not change the ending."""
    close = getattr(source, "aclose", None) or getattr(source, "close", None)
    if close is None:
        return
    with anyio.CancelScope(shield=True):
        try:
            if isawaitable(closing := close()):
                await closing
        except Exception as error:
            logger.warning("closing the model or its stream raised %s", type(error).__name__)
