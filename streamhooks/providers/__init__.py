"""The public names for writing a provider, which is the source of a model's replies.

Subclass `Provider`, and yield text, events and `Report`s from its `stream` method.
"""

from streamhooks.providers.protocol import Capabilities, Provider, ProviderFactory, ProviderSettings
from streamhooks.types.report import Report

__all__ = ["Capabilities", "Provider", "ProviderFactory", "ProviderSettings", "Report"]
