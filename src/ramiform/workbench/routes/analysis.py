"""Requests that search, study, train and predict."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from ramiform.workbench import batch, intake, learning, models, studies
from ramiform.workbench.bench import DRAFT, Workbench
from ramiform.workbench.editor import Editors
from ramiform.workbench.jobs import Jobs, Work
from ramiform.workbench.routes.case import NamedItem
from ramiform.workbench.routes.replies import attachment, packed, plain, receive_file
from ramiform.workbench.search import Finder, side_by_side

# A report runs nothing, even if someone has put another file in its place. It keeps the page's
# origin only so that the page can make its cases clickable.
REPORT_POLICY = (
    "sandbox allow-same-origin allow-top-navigation-by-user-activation; default-src 'none'; "
    "img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'; base-uri 'none'; "
    "form-action 'none'"
)


class Exporting(BaseModel):
    what: batch.Export = "trees"


def analysis_routes(bench: Workbench, editors: Editors, jobs: Jobs) -> APIRouter:
    router, finder = APIRouter(), Finder(bench)

    def start(kind: str, title: str, work: Work) -> Response:
        return plain({"id": jobs.start(kind, title, work).id})

    @router.post("/jobs/examples")
    def examples() -> Response:
        return start("examples", "Adding examples", partial(intake.add_examples, bench))

    @router.post("/jobs/trace")
    def trace() -> Response:
        return start("trace", "Tracing", partial(batch.trace_all, editors))

    @router.post("/jobs/learn")
    def learn() -> Response:
        return start("learn", "Learning", partial(learning.learn, editors))

    @router.post("/jobs/unlearn")
    def unlearn() -> Response:
        return start("trace", "Tracing", partial(learning.unlearn, editors))

    @router.post("/jobs/export")
    def export(wish: Exporting) -> Response:
        bench.require_sight()
        return start("export", "The export", partial(batch.export, bench, wish.what))

    @router.post("/jobs/study")
    def study(options: studies.StudyOptions) -> Response:
        bench.require_sight()
        return start("study", "The study", partial(studies.run_study, bench, options))

    @router.post("/jobs/train")
    def train(options: models.TrainingOptions) -> Response:
        bench.require_sight()
        return start("train", "Training", partial(models.train_model, bench, options))

    @router.post("/job/cancel")
    def cancel() -> Response:
        jobs.cancel()
        return plain({})

    @router.get("/studies")
    def reports() -> Response:
        return plain(studies.list_studies(bench))

    @router.post("/census")
    def census(options: studies.StudyOptions) -> Response:
        return plain(studies.census(bench, options))

    @router.get("/exports/{name}")
    def exported(name: str) -> Response:
        return attachment(*batch.exported(bench, name))

    @router.get("/studies/{name}/{file}")
    def study_file(
        name: str, file: Literal["report.html", "predictions.csv", "results.json"]
    ) -> Response:
        headers = {"content-security-policy": REPORT_POLICY}
        return FileResponse(studies.study_file(bench, name, file), headers=headers)

    @router.get("/cases/{case_id}/nearest")
    def nearest(item: NamedItem, method: str = "", other_subjects: bool = False) -> Response:
        return plain(finder.nearest(item, method or None, other_subjects))

    @router.get("/cases/{case_id}/match/{other}")
    def match(item: NamedItem, other: str) -> Response:
        return packed(side_by_side(bench, item, bench.item(other)))

    @router.get("/models")
    def saved_models() -> Response:
        return plain(list(models.find_models(bench)))

    @router.get("/cases/{case_id}/prediction")
    def prediction(item: NamedItem, model: str) -> Response:
        return plain(models.predict_case(bench, model, item))

    @router.get("/model")
    def model_file(name: str) -> Response:
        path = models.model_file(bench, name)
        return attachment(path.read_bytes(), path.name)

    @router.put("/prediction")
    async def file_prediction(request: Request, model: str, name: str) -> Response:
        intake.check_name(name)
        with TemporaryDirectory(prefix=DRAFT, dir=bench.results) as aside:
            path = Path(aside, name)
            await receive_file(request, path)
            return plain(await run_in_threadpool(models.predict_file, bench, model, path))

    return router
