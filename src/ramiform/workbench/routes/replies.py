"""Turn values and errors into responses."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from ramiform.errors import InputError, RamiformError
from ramiform.workbench.bench import BlindError, ConflictError, MissingError
from ramiform.workbench.facts import reason
from ramiform.workbench.remedies import for_page

STATUS = {MissingError: 404, ConflictError: 409, BlindError: 423}


def plain(value: Any, status: int = 200) -> Response:
    """Send JSON as it is. FastAPI's own encoder would take 0.2 s over a large cohort."""
    return Response(json.dumps(value, separators=(",", ":")), status, media_type="application/json")


def packed(values: Mapping[str, Any]) -> Response:
    """Send a length, that much JSON, then the arrays that it lists, each padded to 4 bytes."""
    arrays = {
        name: value.astype("<i4" if value.dtype.kind == "i" else value.dtype, copy=False)
        for name, value in values.items()
        if isinstance(value, np.ndarray)
    }
    head = {name: value for name, value in values.items() if name not in arrays}
    head["arrays"] = [(name, array.dtype.name, array.size) for name, array in arrays.items()]
    parts = [json.dumps(head).encode(), *(array.tobytes() for array in arrays.values())]
    parts = [part + b" " * (-len(part) % 4) for part in parts]
    body = b"".join([len(parts[0]).to_bytes(4, "little"), *parts])
    return Response(body, media_type="application/octet-stream")


def attachment(data: bytes, name: str) -> Response:
    headers = {"content-disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(data, headers=headers, media_type="application/octet-stream")


async def receive_file(request: Request, path: Path) -> None:
    with path.open("xb") as stream:
        async for chunk in request.stream():
            stream.write(chunk)
        stream.flush()
        await run_in_threadpool(os.fsync, stream.fileno())


def explain(error: Exception) -> str:
    """Return what to tell the user, with no file's name: the page knows which case it is."""
    if isinstance(error, InputError):
        return reason(error)
    if isinstance(error, OSError):
        return f"A file could not be read or saved ({error.strerror}), so nothing was changed."
    if isinstance(error, RamiformError):
        return for_page(str(error))
    return "Ramiform met a fault of its own. The window in which it was started has the details."


def answer_errors(app: FastAPI) -> None:
    def refuse(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return plain({"error": error.detail}, error.status_code)
        if isinstance(error, RequestValidationError):
            fault = error.errors()[0]
            return plain({"error": f"Bad request: {fault['loc'][-1]}: {fault['msg']}."}, 422)
        text, item = explain(error), getattr(request.state, "item", None)
        status = STATUS.get(type(error), 400) if isinstance(error, RamiformError) else 500
        return plain({"error": app.state.bench.blinded(text, item) if item else text}, status)

    for kind in (HTTPException, RequestValidationError, RamiformError, OSError, Exception):
        app.add_exception_handler(kind, refuse)
