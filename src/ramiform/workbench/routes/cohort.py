"""Requests about the whole folder: its state, new files, labels and blind mode."""

import secrets
from dataclasses import asdict
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from ramiform.workbench import intake, labels, sheet_import
from ramiform.workbench.bench import DRAFT, Workbench
from ramiform.workbench.jobs import Jobs
from ramiform.workbench.routes.replies import plain, receive_file

Text = Annotated[str, Field(max_length=200)]


class Typing(BaseModel):
    """New values and those that the page showed, both by case and then by column."""

    values: dict[str, dict[Text, Text]]
    was: dict[str, dict[str, str | None]]
    clear: bool = False


class Selection(BaseModel):
    cases: list[str]


class Exclusion(Selection):
    reason: Text | None  # None restores them


class Replacement(BaseModel):
    case: str
    file: str


class Stepping(BaseModel):
    number: int
    redo: bool = False


class Blinding(BaseModel):
    blind: bool


def cohort_routes(bench: Workbench, jobs: Jobs, max_upload: int) -> APIRouter:
    router, arrivals = APIRouter(), labels.Arrivals(bench)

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
    def set_values(wish: Typing) -> Response:
        labels.set_values(bench, wish.values, wish.was, clear=wish.clear)
        return plain({})

    @router.post("/labels/forget")
    def forget(wish: Selection) -> Response:
        labels.forget_values(bench, wish.cases)
        return plain({})

    @router.post("/labels/step")
    def step(wish: Stepping) -> Response:
        bench.step_back(wish.number, redo=wish.redo)
        return plain({})

    @router.post("/exclude")
    def exclude(wish: Exclusion) -> Response:
        labels.exclude(bench, wish.cases, wish.reason)
        return plain({})

    @router.post("/replace")
    def replace(wish: Replacement) -> Response:
        return plain({"id": labels.replace_case(bench, wish.case, wish.file)})

    @router.post("/examples/clear")
    def clear_examples() -> Response:
        return plain({"cleared": intake.clear_examples(bench)})

    @router.put("/sheet")
    async def import_sheet(
        request: Request,
        name: str,
        file: str | None = None,
        label: str | None = None,
        subject: str | None = None,
        apply: bool = False,
    ) -> Response:
        chosen = {"file": file, "label": label, "subject": subject}
        work = partial(sheet_import.import_sheet, bench, await request.body(), name, chosen)
        return plain(await run_in_threadpool(work, apply=apply))

    @router.post("/files/begin")
    def begin_adding() -> Response:
        arrivals.begin()
        return plain({})

    @router.post("/files/end")
    def end_adding() -> Response:
        return plain({"kept": arrivals.end()})

    @router.put("/files")
    async def add_file(request: Request, name: str) -> Response:
        intake.destination(bench, name)
        draft = bench.path(DRAFT + secrets.token_hex(8))
        try:
            await receive_file(request, draft)
            saved, new = await run_in_threadpool(intake.take_in, bench, draft, name)
        finally:
            draft.unlink(missing_ok=True)
        return plain({"name": "" if bench.settings.blind else saved, "new": new})

    return router
