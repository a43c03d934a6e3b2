"""When to send a failed HTTP request again. These retries do not count against a step's."""

from __future__ import annotations

import random
import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

HTTP_RETRIES = 2
FIRST_DELAY = 0.5
LONGEST_DELAY = 60.0


def delay_before_retry(earlier_failures: int, retry_after: str | None) -> float | None:
    """Return the seconds to wait, or `None` to give up.

    The server's `Retry-After` is obeyed, unless it is so long that it is better to fail.
    """
    if earlier_failures >= HTTP_RETRIES:
        return None
    requested = _parse_retry_after(retry_after) if retry_after else None
    if requested is None:
        return FIRST_DELAY * 2.0**earlier_failures * random.uniform(0.75, 1)
    if requested <= LONGEST_DELAY:
        return max(requested, 0)
    return None


def _parse_retry_after(retry_after: str) -> float | None:
    """The header holds either a number of seconds or a date."""
    with suppress(ValueError):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(retry_after):
            return mktime_tz(date) - time.time()
    return None
