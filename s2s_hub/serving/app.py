"""The ASGI application: `POST /predict` and `GET /health`."""

import json
import traceback
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from s2s_hub.errors import UserError, format_suggestion
from s2s_hub.inference.modalities import get_modality
from s2s_hub.inference.pipelines import Pipeline
from s2s_hub.inference.records import format_json, to_record
from s2s_hub.serving.batching import QueueFullError, RequestBatcher
from s2s_hub.utils.limits import MAX_NUM_BEAMS, MAX_SEQUENCE_TOKENS
from s2s_hub.utils.logging import logger

MAX_BODY_BYTES = 20_000_000
MAX_REQUEST_INPUTS = 1000
MAX_QUEUED_INPUTS = 10_000

_NUMBER = (int, float)
_PARAMETER_TYPES: dict[str, Any] = {
    "candidates": list,
    "do_sample": bool,
    "fallback": str,
    "glossary": dict,
    "length_penalty": _NUMBER,
    "lookup": dict,
    "max_new_tokens": int,
    "min_confidence": _NUMBER,
    "n_best": int,
    "num_beams": int,
    "seed": int,
    "temperature": _NUMBER,
    "top_k": int,
    "top_p": _NUMBER,
}
"""`glossary` and `lookup` must be objects, because the pipeline would open a string as a local path."""
_PARAMETER_LIMITS = {"max_new_tokens": MAX_SEQUENCE_TOKENS, "n_best": MAX_NUM_BEAMS}


def create_app(pipe: Pipeline, defaults: Mapping[str, Any] | None = None) -> Starlette:
    """`defaults` are pipeline options that a request's `parameters` override."""
    modality, batcher = get_modality(pipe.task), RequestBatcher(pipe.predict, MAX_QUEUED_INPUTS)
    parameter_types = dict.fromkeys(pipe.task.predict_options or (), object) | _PARAMETER_TYPES

    async def get_health(_: Request) -> Response:
        return JSONResponse({"status": "ok", "task": pipe.task.name})

    async def post_predict(request: Request) -> Response:
        values, parameters = _parse_body(await _read_body(request))
        try:
            _check_parameters(parameters, parameter_types)
            results = await batcher.predict(list(map(modality.parse_json, values)), {**(defaults or {}), **parameters})
        except UserError as error:
            raise HTTPException(HTTPStatus.UNPROCESSABLE_CONTENT, str(error)) from None
        except QueueFullError:
            message = f"More than {MAX_QUEUED_INPUTS:,} inputs are queued. Try again shortly."
            raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, message, {"Retry-After": "1"}) from None
        except Exception as error:  # The exception's message may quote an input, so only its frames are logged.
            logger.error("%s%s", "".join(traceback.format_tb(error.__traceback__)), type(error).__name__)
            raise HTTPException(HTTPStatus.INTERNAL_SERVER_ERROR) from None
        records = [to_record(*pair, "n_best" in parameters) for pair in zip(values, results, strict=True)]
        return Response(format_json(records).encode(errors="replace"), media_type="application/json")

    routes = [Route("/health", get_health), Route("/predict", post_predict, methods=["POST"])]
    return Starlette(routes=routes, exception_handlers={HTTPException: _format_error})


async def _format_error(_: Request, error: Any) -> Response:
    return Response(json.dumps({"error": error.detail}), error.status_code, error.headers, "application/json")


async def _read_body(request: Request) -> bytearray:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(HTTPStatus.CONTENT_TOO_LARGE, f"The request body exceeds {MAX_BODY_BYTES:,} bytes.")
    return body


def _parse_body(body: bytearray) -> tuple[list[Any], dict[str, Any]]:
    try:
        payload = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise HTTPException(HTTPStatus.BAD_REQUEST, f"The request body is not valid JSON: {error}.") from None
    if isinstance(payload, dict) and payload.keys() <= {"inputs", "parameters"}:
        inputs, parameters = payload.get("inputs"), payload.get("parameters") or {}
        inputs = [inputs] if isinstance(inputs, str) else inputs
        if isinstance(inputs, list) and len(inputs) > MAX_REQUEST_INPUTS:
            message = f"The request has {len(inputs):,} inputs, and the limit is {MAX_REQUEST_INPUTS:,}."
            raise HTTPException(HTTPStatus.CONTENT_TOO_LARGE, message)
        if isinstance(inputs, list) and isinstance(parameters, dict):
            return inputs, {name: value for name, value in parameters.items() if value is not None}
    raise HTTPException(HTTPStatus.BAD_REQUEST, 'The request body must be {"inputs": [...], "parameters": {...}}.')


def _check_parameters(parameters: Mapping[str, Any], parameter_types: Mapping[str, Any]) -> None:
    for name, value in parameters.items():
        if name not in parameter_types:
            raise UserError(f"There is no parameter {name!r}. {format_suggestion(name, parameter_types)}")
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if not isinstance(value, parameter_types[name]) or not all(isinstance(item, str) for item in items):
            raise UserError(f"The parameter {name} has the wrong type.")
        if name in _PARAMETER_LIMITS and value > _PARAMETER_LIMITS[name]:
            raise UserError(f"{name} must be at most {_PARAMETER_LIMITS[name]:,}, not {value:,}.")
