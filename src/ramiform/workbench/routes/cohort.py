"""Requests about the whole folder: its state, new files, labels and blind mode."""

import os
import secrets
from dataclasses import asdict
from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from ramiform.workbench import intake, labels
from ramiform.workbench.bench import DRAFT, Workbench
from ramiform.workbench.jobs import Jobs
from ramiform.workbench.routes.replies import plain


class Labelling(BaseModel):
    column: Literal["label", "subject"]
    value: Annotated[str, Field(max_length=200)]
    was: dict[str, str | None]


class Blinding(BaseModel):
    blind: bool


def cohort_routes(bench: Workbench, jobs: Jobs, max_upload: int) -> APIRouter:
    router = APIRouter()

    @router.get("/state")
    def state(since: str = "", scan: bool = False) -> Response:
        """The job, and the cohort unless it is still as it was at version ``since``."""
        if scan:
            bench.rescan()
        job = jobs.latest and asdict(jobs.latest)  # first, so that a finished job's work is shown
        with bench.lock:
            if job and bench.settings.blind and job["kind"] not in ("trace", "examples"):
                job["message"] = "The job has ended."
            version = str(bench.version)
            more = {"version": version, "maxUpload": max_upload}
            return plain({"job": job, "cohort": version != since and bench.cohort() | more})

    @router.post("/blind")
    def set_blind(wish: Blinding) -> Response:
        bench.change(blind=wish.blind)
        return plain({})

    @router.post("/labels")
    def set_labels(wish: Labelling) -> Response:
        labels.set_values(bench, wish.column, wish.value, wish.was)
        return plain({})

    @router.put("/sheet")
    async def import_sheet(
        request: Request, name: str, label: str = "", subject: str = "", apply: bool = False
    ) -> Response:
        chosen = {"label": label, "subject": subject} if apply else None
        data = await request.body()
        return plain(await run_in_threadpool(labels.import_sheet, bench, data, name, chosen))

    @router.put("/files")
    async def add_file(request: Request, name: str) -> Response:
        intake.destination(bench, name)
        draft = bench.path(DRAFT + secrets.token_hex(8))
        try:
            with draft.open("xb") as stream:
                async for chunk in request.stream():
                    stream.write(chunk)
                stream.flush()
                await run_in_threadpool(os.fsync, stream.fileno())
            saved, new = await run_in_threadpool(intake.take_in, bench, draft, name)
        finally:
            draft.unlink(missing_ok=True)
        return plain({"name": "" if bench.settings.blind else saved, "new": new})

    return router
