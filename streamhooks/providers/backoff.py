"""When to send a failed HTTP request again. This budget is apart from the retries of a step."""

from __future__ import annotations

import random
import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

HTTP_RETRIES = 2
FIRST_DELAY = 0.5
LONGEST_DELAY = 60.0


def delay_before_retry(earlier_failures: int, retry_after: str | None) -> float | None:
    """Seconds to wait, or `None` to give up."""
    if earlier_failures >= HTTP_RETRIES:
        return None
    asked = _seconds(retry_after) if retry_after else None
    if asked is None:
        return FIRST_DELAY * 2.0**earlier_failures * random.uniform(0.75, 1)
    return max(asked, 0) if asked <= LONGEST_DELAY else None


def _seconds(retry_after: str) -> float | None:
    with suppress(ValueError):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(retry_after):
            return mktime_tz(date) - time.time()
    return None
