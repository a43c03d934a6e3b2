"""A real gRPC server for Gemini's service, on the event loop of the test."""

import asyncio
from dataclasses import dataclass, field

import grpc
from google.ai.generativelanguage_v1beta import types
from google.protobuf import json_format

Request = types.GenerateContentRequest.pb()
Response = types.GenerateContentResponse.pb()

KEY = "-".join(["key", "of", "the", "grpc", "tests"])
HANG = object()  # a step that lasts until the call is cancelled


@dataclass
class Fail:
    """A step that ends the call with an error."""

    code: grpc.StatusCode
    message: str = "it failed"
    metadata: tuple = ()


@dataclass
class Call:
    method: str
    request: Request
    metadata: dict
    peer: str
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    was_cancelled: bool = False

    @property
    def body(self):
        return json_format.MessageToDict(self.request)


def chunk(*parts, finish=None):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    return {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}]}


class GrpcServer:
    """Plays one list of steps for each call, and the last one again after that.

    A step is a response as JSON or as bytes, a `Fail`, or `HANG`.
    """

    def __init__(self, *, port=0, credentials=None, max_request_bytes=20 * 2**20):
        self.keys = {KEY}
        self.calls = []
        self.log = []
        self.hangs = asyncio.Event()
        self._scripts = []
        options = [("grpc.max_receive_message_length", max_request_bytes)]
        self._server = grpc.aio.server(options=options)
        methods = {
            "GenerateContent": grpc.unary_unary_rpc_method_handler(self._generate),
            "StreamGenerateContent": grpc.unary_stream_rpc_method_handler(self._stream),
        }
        service = "google.ai.generativelanguage.v1beta.GenerativeService"
        handler = grpc.method_handlers_generic_handler(service, methods)
        self._server.add_generic_rpc_handlers([handler])
        if credentials:
            self.port = self._server.add_secure_port(f"127.0.0.1:{port}", credentials)
        else:
            self.port = self._server.add_insecure_port(f"127.0.0.1:{port}")
        self.url = f"{'https' if credentials else 'http'}://127.0.0.1:{self.port}"

    async def __aenter__(self):
        await self._server.start()
        return self

    async def __aexit__(self, *exc_info):
        await self.stop()

    async def stop(self):
        await self._server.stop(None)

    def play(self, *scripts):
        self._scripts = list(scripts)

    async def _generate(self, request, context):
        responses = []

        async def keep(response):
            responses.append(response)

        await self._serve("GenerateContent", request, context, keep)
        (response,) = responses
        return response

    async def _stream(self, request, context):
        await self._serve("StreamGenerateContent", request, context, context.write)

    async def _serve(self, method, request, context, send):
        metadata = dict(context.invocation_metadata())
        call = Call(method, Request.FromString(request), metadata, context.peer())
        self.calls.append(call)
        self.log.append("began")
        try:
            for step in self._refusal(call) or self._next_script():
                await self._take(step, context, send)
        except asyncio.CancelledError:
            call.was_cancelled = True
            self.log.append("cancelled")
            raise
        finally:
            call.ended.set()

    def _next_script(self):
        return self._scripts.pop(0) if len(self._scripts) > 1 else self._scripts[0]

    def _refusal(self, call):
        key = call.metadata.get("x-goog-api-key")
        if key is None:
            return [Fail(grpc.StatusCode.PERMISSION_DENIED, "the call has no key")]
        if key not in self.keys:
            return [Fail(grpc.StatusCode.INVALID_ARGUMENT, f"the key {key} is not valid")]
        if not call.request.model.startswith(("models/", "tunedModels/")):
            return [Fail(grpc.StatusCode.INVALID_ARGUMENT, "the model's name is not a resource")]
        if not call.request.contents:
            return [Fail(grpc.StatusCode.INVALID_ARGUMENT, "the request has no contents")]

    async def _take(self, step, context, send):
        if step is HANG:
            self.hangs.set()
            await asyncio.Event().wait()
        elif isinstance(step, Fail):
            await context.abort(step.code, step.message, step.metadata)
        elif isinstance(step, bytes):
            await send(step)
        else:
            # What is newer than the protos is dropped, as a client with those protos would drop it.
            response = json_format.ParseDict(step, Response(), ignore_unknown_fields=True)
            await send(response.SerializeToString())
