"""Traces runs with OpenTelemetry. docs/plugins/otel.md is its page."""

from streamhooks_otel.plugin import Tracing

__all__ = ["Tracing"]
