"""The Gemini API over gRPC.

Google's REST API is a JSON form of its gRPC service. So this is the `gemini` provider on another
httpx transport, and the codec, the key, the resending and the limits are that provider's own:

    the gemini provider --JSON--> GrpcTransport --protobuf--> a grpc.aio channel
"""
