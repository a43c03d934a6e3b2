"""The library's logger. Nothing that a user or a model wrote goes into it."""

import logging

logger = logging.getLogger("streamhooks")
