"""Gemini's paths, which say what other APIs say in the body: the model, and whether to stream."""

from __future__ import annotations

from urllib.parse import parse_qs

from streamhooks.relay.failures import Refusal
from streamhooks.wires.codec import Json, Target

_NAME = r"\w[\w.@+-]*"
_VERTEX = rf"(?:/projects/{_NAME}/locations/{_NAME})?(?:/publishers/{_NAME})?"

MODEL = rf"{_VERTEX}/(?:models|tunedModels|endpoints)/{_NAME}"
MODELS = rf"{_VERTEX}/models(?:/{_NAME})?"


def target_in_path(path: str, query: str, body: Json) -> Target:
    resource, _, method = path.rpartition(":")
    streaming = method == "streamGenerateContent"
    if streaming and parse_qs(query).get("alt") != ["sse"]:  # it would be one long JSON array
        raise Refusal("streamhooks checks a stream of Gemini's only with `alt=sse`", param="alt")
    return Target(resource.rpartition("/")[2], streaming)
