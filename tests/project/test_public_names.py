"""The public API. A name may be added here with thought, and never taken away."""

import ast
import inspect
from importlib import import_module

import pytest

from streamhooks.hooks import specs
from streamhooks.hooks.specs import HOOK_NAMES
from tests.support.shared import ROOT

EXPORTS = {
    "streamhooks": """
        Abort Aborted Channel Client Command ConfigError Deadline Delta Deny Detector Event
        FileEdit Finding Flag Guard Hold ImagePart IncompleteStreamError Judge LimitError Message
        Passage Pending PluginError Provider ProviderError ReasoningPart Release Replace Request
        Result Retry Run RunInfo Shadow Step StreamAbortedError StreamhooksError SyncClient
        TextPart Tool ToolCall ToolError ToolFailure ToolResult ToolShape Usage Verdict collect
        event_from_json hookimpl read_text_file step_count_is
    """,
    "streamhooks.asgi": "SSEResponse",
    "streamhooks.events": """
        AbortedEvent DoneEvent ErrorEvent Event ImageDelta ImageEnd ImageStart ReasoningDelta
        ReasoningEnd ReasoningStart RetryEvent StartEvent StepEndEvent TextDelta TextEnd TextStart
        ToolErrorEvent ToolInputDelta ToolInputEnd ToolInputStart ToolResultEvent event_from_json
    """,
    "streamhooks.matching": """
        Match Matcher PassageScan Scan StringPiece can_hold_without_bound
    """,
    "streamhooks.policy": """
        Action CallPart CallScan CallText CommandPattern CompactJson Hit JsonStrings ModelScanner
        Normalized Pacer Piece Place Policy Reader Scan Scanner TextCache View merge_answers
        offered_tools own_calls_only scan_passage sliceable
    """,
    "streamhooks.providers": """
        Capabilities Provider ProviderFactory ProviderSettings Report
    """,
    "streamhooks.proxy": "Proxy",
    "streamhooks.testing": "ScriptedModel check reasoning tool_input",
    "streamhooks_audit": "Audit",
    "streamhooks_budget": "Budget",
    "streamhooks_classifier": "Classifier",
    "streamhooks_judge": "JudgeModel Question",
    "streamhooks_links": "Links",
    "streamhooks_loops": "Loops",
    "streamhooks_otel": "Tracing",
    "streamhooks_pii": "Pii",
    "streamhooks_recital": "Recital",
    "streamhooks_rules": "Rule Rules",
    "streamhooks_schema": "Schema",
    "streamhooks_secrets": "Secrets",
}
HOOKS = {
    "stream_request": "request run run_state",
    "stream_delta": "delta state run run_state",
    "stream_passage_end": "passage state run run_state",
    "stream_aborted": "aborted run run_state",
    "tool_call": "call run run_state",
    "tool_result": "result run run_state",
    "stream_event": "event run run_state",
    "stream_end": "result run run_state",
    "register_providers": "register",
    "register_tool_shapes": "register",
    "lifespan": "",
    "watched_files": "",
}


@pytest.mark.parametrize("name", EXPORTS)
def test_exports(name):
    module = import_module(name)
    assert sorted(module.__all__) == EXPORTS[name].split()
    assert [export for export in module.__all__ if not hasattr(module, export)] == []


def test_every_bundled_plugin_is_listed():
    assert {path.name for path in ROOT.glob("plugins/streamhooks_*")} <= EXPORTS.keys()


def test_hooks_and_their_arguments():
    signatures = {name: inspect.signature(getattr(specs, name)) for name in HOOK_NAMES}
    assert {name: " ".join(each.parameters) for name, each in signatures.items()} == HOOKS


def test_bundled_plugins_import_only_public_names():
    for file in ROOT.glob("plugins/**/*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "streamhooks":
                public = {*EXPORTS.get(node.module, "").split(), "events"}
                assert {alias.name for alias in node.names} <= public, file
