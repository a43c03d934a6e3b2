"""The proxy, as an ASGI app. docs/proxy.md is its manual."""

from importlib.util import find_spec

from streamhooks.errors import missing_extra

if not all(map(find_spec, ("starlette", "uvicorn", "prometheus_client"))):
    raise missing_extra("proxy", "the proxy needs")

from streamhooks.proxy.app import Proxy

__all__ = ["Proxy"]
