"""The otel plugin. Names follow OpenTelemetry's GenAI conventions, as of their version 1.41."""

from __future__ import annotations

import time
from importlib.util import find_spec
from typing import Any

from streamhooks import ConfigError, Event, Request, Result, RunInfo, Usage, events, hookimpl

State = dict[str, Any]

_NEEDS_EXTRA = "it needs the 'otel' extra: in a clone of streamhooks, run pip install '.[otel]'"
_PROVIDERS = {
    "openai-chat": "openai",
    "openai-responses": "openai",
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "gemini-interactions": "gcp.gemini",
    "vertex": "gcp.vertex_ai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}
_SAMPLING = (
    *("max_tokens", "temperature", "top_p", "top_k"),
    *("presence_penalty", "frequency_penalty", "seed"),
)
_FINDING_FIELDS = (
    *("plugin", "action", "reason", "type", "enforced"),
    *("rule", "span", "score", "step", "attempt"),
)


class Tracing:
    """A span for each run, and within it one for each attempt. No span holds any content."""

    def __init__(self, tracer_provider: Any = None) -> None:
        if not find_spec("opentelemetry"):
            raise ConfigError(_NEEDS_EXTRA)
        from opentelemetry import trace

        self._trace = trace
        self._tracer = trace.get_tracer("streamhooks", tracer_provider=tracer_provider)

    @hookimpl
    def stream_event(self, event: Event, run: RunInfo, run_state: State) -> None:
        if event.is_delta:
            return
        match event:
            case events.StartEvent(provider, model):
                run_state["common"] = common = {
                    "gen_ai.provider.name": _PROVIDERS.get(provider or "", provider),
                    "gen_ai.request.model": model,
                    "gen_ai.conversation.id": run.session_id,
                }
                attributes = _known(common | {"gen_ai.operation.name": "invoke_agent"})
                run_state["run"] = self._tracer.start_span("invoke_agent", attributes=attributes)
            case events.AbortedEvent(plugin, reason):
                blame = {"streamhooks.plugin": plugin, "streamhooks.reason": reason}
                self._end(run_state.pop("attempt", None), blame, "aborted")
            case events.StepEndEvent(_, finish_reason, usage):
                # A step's usage is that of all its attempts.
                attributes = _usage(usage) if run.attempt == 1 else {}
                attributes |= _finish(finish_reason)
                when = run_state.pop("model_done", None)
                self._end(run_state.pop("attempt", None), attributes, when=when)
            case events.ToolInputEnd():
                # The model is done, and the time of the tools is not the attempt's.
                run_state["model_done"] = time.time_ns()

    @hookimpl(trylast=True)
    def stream_request(self, request: Request, run: RunInfo, run_state: State) -> None:
        common = run_state["common"]
        attributes = {f"gen_ai.request.{name}": getattr(request, name) for name in _SAMPLING}
        attributes |= {"streamhooks.step": run.step, "streamhooks.attempt": run.attempt}
        span = self._tracer.start_span(
            f"chat {common['gen_ai.request.model'] or ''}".strip(),
            context=self._trace.set_span_in_context(run_state["run"]),
            kind=self._trace.SpanKind.CLIENT,
            attributes=_known(common | attributes | {"gen_ai.operation.name": "chat"}),
        )
        run_state["attempt"] = span

    @hookimpl
    def stream_end(self, result: Result, run_state: State) -> None:
        if (span := run_state.get("run")) is None:
            return  # it was left before it began
        failure = None if result.error is None else type(result.error).__name__
        self._end(run_state.pop("attempt", None), {}, failure)
        for finding in result.findings:
            fields = {f"streamhooks.{name}": getattr(finding, name) for name in _FINDING_FIELDS}
            span.add_event("streamhooks.finding", _known(fields))
        attributes = {
            "gen_ai.response.model": result.model,
            "gen_ai.response.id": result.response_id,
            "streamhooks.retries": result.retries,
        }
        self._end(span, attributes | _usage(result.usage) | _finish(result.finish_reason), failure)

    def _end(
        self, span: Any, attributes: State, failure: str | None = None, when: int | None = None
    ) -> None:
        if span is None:
            return
        span.set_attributes(_known(attributes | {"error.type": failure}))
        if failure is not None:
            span.set_status(self._trace.StatusCode.ERROR)  # without a message, which may quote text
        span.end(when)


def _usage(usage: Usage) -> State:
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
    }


def _finish(reason: str | None) -> State:
    return {"gen_ai.response.finish_reasons": reason and [reason]}


def _known(attributes: State) -> State:
    return {name: value for name, value in attributes.items() if value is not None}
