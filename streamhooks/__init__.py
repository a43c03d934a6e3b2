"""Policy inside an LLM's stream.

The public API is the `__all__` of this package and of its modules `asgi`, `events`, `matching`,
`policy`, `providers`, `proxy` and `testing`. docs/architecture.md is the map of the inside.
"""

from streamhooks._util.files import read_text_file
from streamhooks.calls.command import Command
from streamhooks.calls.effects import FileEdit
from streamhooks.calls.shapes import ToolShape
from streamhooks.client.async_client import Client
from streamhooks.client.sync_client import SyncClient
from streamhooks.errors import (
    ConfigError,
    IncompleteStreamError,
    LimitError,
    PluginError,
    ProviderError,
    StreamAbortedError,
    StreamhooksError,
    ToolError,
)
from streamhooks.events import Event, event_from_json
from streamhooks.hooks.arguments import Aborted, Channel, Delta, Passage, RunInfo
from streamhooks.hooks.specs import hookimpl
from streamhooks.hooks.verdicts import (
    Abort,
    Deadline,
    Deny,
    Flag,
    Hold,
    Pending,
    Release,
    Replace,
    Retry,
    Shadow,
    Verdict,
)
from streamhooks.loop.run import Run, collect
from streamhooks.policy.detectors import Detector
from streamhooks.policy.guard import Guard
from streamhooks.policy.judge import Judge
from streamhooks.providers import Provider
from streamhooks.types.messages import (
    ImagePart,
    Message,
    ReasoningPart,
    TextPart,
    ToolCall,
    ToolResult,
)
from streamhooks.types.request import Request
from streamhooks.types.result import Finding, Result, Usage
from streamhooks.types.tools import Step, Tool, ToolFailure, step_count_is

__all__ = [
    "Abort",
    "Aborted",
    "Channel",
    "Client",
    "Command",
    "ConfigError",
    "Deadline",
    "Delta",
    "Deny",
    "Detector",
    "Event",
    "FileEdit",
    "Finding",
    "Flag",
    "Guard",
    "Hold",
    "ImagePart",
    "IncompleteStreamError",
    "Judge",
    "LimitError",
    "Message",
    "Passage",
    "Pending",
    "PluginError",
    "Provider",
    "ProviderError",
    "ReasoningPart",
    "Release",
    "Replace",
    "Request",
    "Result",
    "Retry",
    "Run",
    "RunInfo",
    "Shadow",
    "Step",
    "StreamAbortedError",
    "StreamhooksError",
    "SyncClient",
    "TextPart",
    "Tool",
    "ToolCall",
    "ToolError",
    "ToolFailure",
    "ToolResult",
    "ToolShape",
    "Usage",
    "Verdict",
    "collect",
    "event_from_json",
    "hookimpl",
    "read_text_file",
    "step_count_is",
]
