"""What Bedrock's Converse asks of a history."""

from __future__ import annotations

import re

from streamhooks.wires.codec import HistoryRules, Json, Target
from streamhooks.wires.encoding import AFTER_RESULTS

# Any maker but Anthropic and Amazon, or an ARN that does not say whose model it is.
_WANTS_RESULTS_ALONE = re.compile(r"(?!.*(?:anthropic|amazon)\.)(?:.*\.|arn:)")


class ConverseHistory(HistoryRules):
    def repaired(self, body: Json, target: Target) -> Json:
        if not _WANTS_RESULTS_ALONE.match(target.model):
            return body
        turns = [turn for message in body["messages"] for turn in _results_apart(message)]
        return body | {"messages": turns}


def _results_apart(message: Json) -> list[Json]:
    """Llama, Mistral and Writer refuse anything beside a `toolResult`.

    Bedrock joins two turns of the user's into one, so the assistant has to say something between.
    """
    results = [block for block in message["content"] if "toolResult" in block]
    others = [block for block in message["content"] if "toolResult" not in block]
    if message["role"] != "user" or not (results and others):
        return [message]
    between = {"role": "assistant", "content": [{"text": AFTER_RESULTS}]}
    return [message | {"content": results}, between, message | {"content": others}]
