"""When to send a failed HTTP request again. These retries do not count against a step's.

The statuses and headers mean what they mean to OpenAI's and Anthropic's SDKs.
"""

from __future__ import annotations

import math
import random
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

HTTP_RETRIES = 2
FIRST_DELAY = 0.5
LONGEST_DELAY = 60.0

_TRANSIENT_STATUSES = (408, 409, 429)  # a timeout, a lock that was held, a rate limit


def is_worth_retrying(status: int, headers: Mapping[str, str]) -> bool:
    """Judge a failed response by its status, unless the server says outright what to do."""
    if forbids_retry(headers):
        return False
    return headers.get("x-should-retry") == "true" or status in _TRANSIENT_STATUSES or status >= 500


def forbids_retry(headers: Mapping[str, str]) -> bool:
    return headers.get("x-should-retry") == "false"


def delay_before_retry(
    earlier_failures: int, retry_after: str | None, retry_after_ms: str | None = None
) -> float | None:
    """Return the seconds to wait, or `None` to give up.

    The delay that the server asks for is obeyed, unless it is so long that it is better to fail.
    """
    if earlier_failures >= HTTP_RETRIES:
        return None
    requested = _requested_seconds(retry_after or "", retry_after_ms or "")
    if requested is None:
        return FIRST_DELAY * 2.0**earlier_failures * random.uniform(0.75, 1)
    if requested <= LONGEST_DELAY:
        return max(requested, 0)
    return None


def _requested_seconds(retry_after: str, retry_after_ms: str) -> float | None:
    """The more exact header wins. The other holds either a number of seconds or a date."""
    with suppress(ValueError):
        if (milliseconds := float(retry_after_ms)) >= 0:
            return milliseconds / 1000
    with suppress(ValueError):
        if not math.isnan(seconds := float(retry_after)):
            return seconds
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(retry_after):
            return mktime_tz(date) - time.time()
    return None
