"""LiteLLM's proxy, with its built-in content filter on `post_call` and the pattern set to BLOCK.

That filter runs in the proxy's process and holds the end of a stream back, so it sees a match that
is cut across deltas. One worker, no database and no callbacks.
"""

from __future__ import annotations

import json
from pathlib import Path

from benchmarks.peers.adapters import MODEL, PATTERN
from benchmarks.peers.adapters.bare import API_KEY


def command(python: Path, upstream: str, port: int, folder: Path) -> list[object]:
    model = {"model": f"openai/{MODEL}", "api_base": f"{upstream}/v1", "api_key": "none"}
    pattern = {"pattern_type": "regex", "name": "key", "pattern": PATTERN, "action": "BLOCK"}
    guardrail = {
        "guardrail": "litellm_content_filter",
        "mode": "post_call",
        "default_on": True,
        "patterns": [pattern],
    }
    config = {
        "model_list": [{"model_name": MODEL, "litellm_params": model}],
        "guardrails": [{"guardrail_name": "key", "litellm_params": guardrail}],
        "general_settings": {"master_key": API_KEY},
    }
    path = folder / "litellm.yaml"
    path.write_text(json.dumps(config))
    return [python.with_name("litellm"), "--config", path, "--host", "127.0.0.1", "--port", port]
