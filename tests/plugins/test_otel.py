import asyncio

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.trace import SpanKind

from streamhooks import Client, Guard, ProviderError, Usage
from streamhooks.providers import Report
from streamhooks.testing import ScriptedModel, tool_input
from streamhooks_otel import Tracing
from tests.support.runs import play


@pytest.fixture
def tracing():
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter.get_finished_spans


async def test_a_span_for_the_run_and_for_each_attempt(tracing):
    def t() -> str:
        return "private"

    provider, spans = tracing
    model = ScriptedModel("pineapple", tool_input("t", {}), ["private", Report(usage=Usage(3, 4))])
    model.model = "m"
    with provider.get_tracer("app").start_as_current_span("request"):
        await play(model, Guard("pine"), Tracing(provider), tools=[t], seed=1, session_id="s")
    *attempts, run, request = spans()
    assert (run.name, run.parent) == ("invoke_agent", request.context)
    assert [(s.name, s.kind, s.parent) for s in attempts] == [
        ("chat m", SpanKind.CLIENT, run.context)
    ] * 3
    names = "streamhooks.step", "streamhooks.attempt", "error.type", "gen_ai.usage.output_tokens"
    assert [tuple(map(span.attributes.get, names)) for span in attempts] == [
        (1, 1, "aborted", None),
        (1, 2, None, None),
        (2, 1, None, 4),
    ]
    assert [event.attributes["streamhooks.reason"] for event in run.events] == ["matched pattern 0"]
    used = {name for span in spans() for name in span.attributes if name.startswith("gen_ai")}
    assert len(used) > 6
    assert used <= {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
    assert [s.name for s in spans() if "private" in s.to_json() or "pine" in s.to_json()] == []


async def test_every_span_ends_however_its_run_does(tracing):
    provider, spans = tracing
    failing = [play([ProviderError("private")], Tracing(provider)) for _ in range(3)]
    await asyncio.gather(*failing)
    async with Client(ScriptedModel("a"), plugins=[Tracing(provider)]).stream_text("Hi") as run:
        await anext(run)
    kinds = [span.attributes["error.type"] for span in spans()]
    assert kinds == ["ProviderError"] * 6 + ["IncompleteStreamError"] * 2
    assert len({span.context.trace_id for span in spans()}) == 4
    assert all("private" not in span.to_json() for span in spans())
