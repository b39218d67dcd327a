"""The endpoint, the page and their guards as one application."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import gradio as gr
from fastapi import Depends, FastAPI, Request, Response
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from .batching import Batcher
from .endpoint import endpoint
from .files import Files
from .guard import MAX_UPLOAD_BYTES, Guard, refusal, refuse_foreign_files
from .page import CSS, build_page

# FastAPI would pass failed requests to any OpenTelemetry exporter that the environment names.
_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)
_NO_EXTRAS = dict.fromkeys(("run_history", "show_error", "ssr_mode", "enable_monitoring", "pwa", "mcp_server"), False)


@contextmanager
def application(batcher: Batcher, host_names: list[str]) -> Iterator[FastAPI]:
    """Visitors' files lie in a private folder, which is deleted at the end."""
    with TemporaryDirectory(prefix="cosd-serve-") as folder:
        files = Files(batcher, Path(folder).resolve())

        async def only_uploads(request: Request) -> None:
            await refuse_foreign_files(files.uploads, request)

        app = FastAPI(openapi_url=None, telemetry=_NO_TELEMETRY, exception_handlers={HTTPException: _as_error})
        app.add_middleware(Guard)
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=host_names)
        app.include_router(endpoint(batcher))
        app.mount("/labelled", StaticFiles(directory=files.results))
        guards = {"dependencies": [Depends(only_uploads)], "max_body_size": MAX_UPLOAD_BYTES}
        with patch.dict(os.environ, GRADIO_TEMP_DIR=str(files.uploads)):  # Gradio has no other way to be told.
            yield gr.mount_gradio_app(
                app,
                build_page(batcher, files),
                "/",
                css=CSS,
                theme=gr.themes.Default(
                    primary_hue="blue", font=[gr.themes.Font("system-ui"), gr.themes.Font("sans-serif")]
                ),
                footer_links=[],
                app_kwargs={**guards, "telemetry": _NO_TELEMETRY},
                **_NO_EXTRAS,
            )


async def _as_error(_: Request, error: HTTPException) -> Response:
    return refusal(error.status_code, error.detail, error.headers)
