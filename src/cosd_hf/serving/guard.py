"""What a server does not answer. Gradio can also serve files, fetch addresses and keep a history; ours does none."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_BYTES = 200_000_000  # Not Gradio's `max_file_size`, whose message shows the file's name as HTML.
_PATHS = re.compile(
    r"/(|predict|health|config|theme\.css|favicon\.ico|(assets|static|svelte|labelled)/.+"
    r"|gradio_api/(info/?|app_id|queue/join|queue/data|heartbeat/\w+|upload|upload_progress|cancel|reset))"
)
# The browser loads nothing from elsewhere and sends nothing there. Gradio's own scripts are inline and use eval.
_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; form-action 'self'"


def refusal(status: int, message: str, headers: Any = None) -> JSONResponse:
    return JSONResponse({"error": message}, status, headers)


class Guard:
    """Lets through only the paths that we use, and tells browsers to keep to this server."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _POLICY
            await send(message)

        refused = _refusal_of(Request(scope)) if scope["type"] == "http" else None
        await (refused or self.app)(scope, receive, send_with_policy)


def _refusal_of(request: Request) -> JSONResponse | None:
    path, headers = request.scope["path"], request.headers
    if not _PATHS.fullmatch(path):
        return refusal(404, "No such path. There are the page at /, POST /predict and GET /health.")
    if request.method == "POST" and headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        return refusal(403, "Another site's page may not use this server.")
    if path.endswith("/upload") and int(headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
        return refusal(413, f"The file is larger than {MAX_UPLOAD_BYTES // 10**6} MB. Label it with cosd predict.")
    return None


async def refuse_foreign_files(uploads: Path, request: Request) -> None:
    """Gradio fetches whatever an event's data names as a file, before our code sees it."""
    if request.scope["path"].endswith("/queue/join"):
        for path in _paths(await request.json()):
            if not (isinstance(path, str) and Path(path).is_absolute() and uploads in Path(path).resolve().parents):
                raise HTTPException(403, "Only an uploaded file can be labelled.")


def _paths(value: Any) -> Iterator[Any]:
    if isinstance(value, dict) and "path" in value:
        yield value["path"]
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _paths(each)
