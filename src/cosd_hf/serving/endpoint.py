"""`POST /predict` and `GET /health`, in the shape of Hugging Face's inference endpoints."""

import json
from typing import Annotated, Any

from anyio import CapacityLimiter, from_thread, to_thread
from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, Field, ValidationError
from starlette.requests import ClientDisconnect

from ..models.errors import CheckpointError, StanceError, shown
from .batching import Batcher

MAX_BYTES = 10_000_000
MAX_PAIRS = 10_000  # Of a text and a target.
MAX_EXPLAINED = 100
MAX_CHARACTERS = 20_000_000  # Over all pairs.
MAX_REQUESTS = 256  # At once.
_EXAMPLE = '{"inputs": "Turbines ruin the coast.", "parameters": {"target": "wind power"}}'


class Parameters(BaseModel, extra="forbid", strict=True):
    """The pipeline's keywords. It checks the targets and the context itself."""

    target: Any = None
    context: Any = None
    explain: bool = False
    top_k: Annotated[int, Field(ge=1)] | None = None
    truncation: bool = True


class Body(BaseModel, extra="forbid"):
    inputs: Any
    parameters: Parameters | None = None
    options: Any = None  # Older clients of Hugging Face send these, about its cache.


def endpoint(batcher: Batcher) -> APIRouter:
    router, threads = APIRouter(), CapacityLimiter(MAX_REQUESTS)

    @router.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @router.get("/predict")
    async def advise() -> None:
        raise HTTPException(405, f"Use POST, with JSON such as {_EXAMPLE}.", {"Allow": "POST"})

    @router.post("/predict")
    async def predict(request: Request) -> Response:
        def end_if_abandoned(rows_done: int) -> None:
            if rows_done and from_thread.run(request.is_disconnected):
                raise ClientDisconnect

        def answer(content: bytes) -> str:
            inputs, parameters = _parsed(content)
            results = batcher.pipeline(end_if_abandoned)(inputs, **parameters)
            return json.dumps(results if isinstance(results, list) else [results])

        try:
            content = await _content(request)
            if not threads.available_tokens:
                raise HTTPException(429, f"{MAX_REQUESTS} requests are waiting already. Try again later.")
            return Response(await to_thread.run_sync(answer, content, limiter=threads), media_type="application/json")
        except StanceError as error:
            status = 503 if batcher.stopped.is_set() else 500 if isinstance(error, CheckpointError) else 400
            raise HTTPException(status, str(error)) from None
        except ClientDisconnect:
            return Response(status_code=400)

    return router


async def _content(request: Request) -> bytes:
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if max(len(content), int(request.headers.get("content-length", 0))) > MAX_BYTES:
            raise HTTPException(413, f"The request is larger than {MAX_BYTES // 10**6} MB. Send it in parts.")
    return bytes(content)


def _parsed(content: bytes) -> tuple[Any, dict[str, Any]]:
    try:
        body = Body.model_validate(json.loads(content))
    except ValidationError as error:
        raise StanceError(f"{_problem(error.errors()[0])}. Send JSON such as {_EXAMPLE}.") from None
    except (ValueError, RecursionError) as error:
        raise StanceError(f"The request is not JSON ({error}). Send JSON such as {_EXAMPLE}.") from None
    parameters = body.parameters or Parameters()
    _check_size(body.inputs if isinstance(body.inputs, list) else [body.inputs], parameters)
    return body.inputs, {name: getattr(parameters, name) for name in parameters.model_fields_set}


def _problem(error: Any) -> str:
    if not error["loc"]:
        return "The request is not a JSON object"
    place = shown(".".join(map(str, error["loc"])))
    if error["type"] == "extra_forbidden":
        return f"{place} is unknown. Beside 'inputs', 'parameters' may hold {', '.join(Parameters.model_fields)}"
    return (
        f"{place} is missing" if error["type"] == "missing" else f"{place} is {shown(error['input'])}: {error['msg']}"
    )


def _check_size(inputs: list[Any], parameters: Parameters) -> None:
    """A small request can be a large job, as each text is read once for each target."""
    items = [item if isinstance(item, dict) else {"text": item} for item in inputs[: MAX_PAIRS + 1]]
    if any(isinstance(item.get("text"), list) for item in items):  # The pipeline would take it for a table's column.
        raise StanceError("'text' is a list. Send a list of texts, or of {'text': ..., 'target': ...}, as 'inputs'.")
    targets = len(parameters.target) if isinstance(parameters.target, list | dict) else 1
    pairs, limit = max(len(inputs), 1) * targets, MAX_EXPLAINED if parameters.explain else MAX_PAIRS
    if pairs > limit:
        advice = f"{'With explain, send' if parameters.explain else 'Send'} at most {limit:,} at once."
        raise HTTPException(413, f"The request has {pairs:,} pairs of text and target. {advice}")
    read = (each for item in items for each in (item.get("text"), item.get("context") or parameters.context))
    if targets * sum(len(each) for each in read if isinstance(each, str)) > MAX_CHARACTERS:
        raise HTTPException(
            413, f"Counted once for each target, the texts have over {MAX_CHARACTERS:,} characters. Send them in parts."
        )
