"""What it takes to write a provider."""

from streamhooks.providers.protocol import Capabilities, Provider, ProviderFactory, ProviderSettings
from streamhooks.types.report import Report

__all__ = ["Capabilities", "Provider", "ProviderFactory", "ProviderSettings", "Report"]
