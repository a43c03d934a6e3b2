"""A chat page that shows a retry and a redaction as they happen.

pip install '.[local,proxy]'
python examples/chat/app.py [PROVIDER:NAME]

In a folder whose streamhooks.toml has `enable`, it enforces that policy instead of its own.
"""

from __future__ import annotations

import sys
import tomllib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from streamhooks import Client, Guard, read_text_file
from streamhooks.asgi import SSEResponse

HERE = Path(__file__).parent
LONGEST_PROMPT = 4000


def create_client(model: Any) -> Client:
    settings = Path("streamhooks.toml")
    if settings.exists() and tomllib.loads(read_text_file(settings)).get("enable"):
        return Client(model, fallback="Sorry, I can't help with that.")
    links = Guard(r"""https?://[^\s"'`)]+""", action="redact", name="links")
    return Client(model, rules=HERE.parent / "rules", plugins=["secrets", links])


def create_app(model: Any) -> Starlette:
    client = create_client(model)
    system = read_text_file("system.txt") if Path("system.txt").exists() else None

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with client:  # so that the plugins load their models before the first visitor
            yield

    async def page(request: Request) -> Response:
        return FileResponse(HERE / "index.html")

    async def chat(request: Request) -> Response:
        # Another site's page cannot send this header, and so cannot use your model.
        if request.headers.get("x-requested-with") != "fetch":
            return PlainTextResponse("Use the page.", 403)
        prompt = (await request.body()).decode(errors="replace").strip()
        if not 0 < len(prompt) <= LONGEST_PROMPT:
            return PlainTextResponse(f"Write 1 to {LONGEST_PROMPT} characters.", 400)
        run = client.stream(prompt, system=system, max_tokens=200)
        return SSEResponse(run, include={"text", "retry"})

    routes = [Route("/", page), Route("/chat", chat, methods=["POST"])]
    return Starlette(routes=routes, lifespan=lifespan)


if __name__ == "__main__":
    name = sys.argv[1] if len(sys.argv) > 1 else "local:HuggingFaceTB/SmolLM2-135M-Instruct"
    uvicorn.run(create_app(name), host="127.0.0.1", port=8000)
