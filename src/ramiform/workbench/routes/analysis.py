"""Requests that search, study, train and predict."""

from functools import partial
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel

from ramiform.workbench import batch, intake, models
from ramiform.workbench.bench import Workbench
from ramiform.workbench.editor import Editors
from ramiform.workbench.jobs import Jobs, Work
from ramiform.workbench.routes.case import Case
from ramiform.workbench.routes.replies import plain
from ramiform.workbench.search import Finder, side_by_side

# A report runs nothing, even if someone has put another file in its place. It keeps the page's
# origin only so that the page can make its cases clickable.
REPORT_POLICY = (
    "sandbox allow-same-origin allow-top-navigation-by-user-activation; default-src 'none'; "
    "img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'; base-uri 'none'; "
    "form-action 'none'"
)


class StudyOptions(BaseModel):
    positive: str | None = None
    covariates: list[str] = []
    protocol: Literal["default", "paper"] = "default"
    methods: list[str] = []
    per_subject: bool = False
    checked_only: bool = False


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

    @router.post("/jobs/export")
    def export() -> Response:
        bench.require_sight()
        return start("export", "The export", partial(batch.export, bench))

    @router.post("/jobs/study")
    def study(options: StudyOptions) -> Response:
        bench.require_sight()
        return start("study", "The study", partial(batch.run_study, bench, **options.model_dump()))

    @router.post("/jobs/train")
    def train() -> Response:
        bench.require_sight()
        return start("train", "Training", partial(models.train_model, bench))

    @router.post("/job/cancel")
    def cancel() -> Response:
        jobs.cancel()
        return plain({})

    @router.get("/studies")
    def studies() -> Response:
        bench.require_sight()
        return plain(batch.list_studies(bench))

    @router.get("/studies/{name}/{file}")
    def study_file(
        name: str, file: Literal["report.html", "predictions.csv", "results.json"]
    ) -> Response:
        headers = {"content-security-policy": REPORT_POLICY}
        return FileResponse(batch.study_file(bench, name, file), headers=headers)

    @router.get("/cases/{case_id}/nearest")
    def nearest(item: Case, method: str = "", other_subjects: bool = False) -> Response:
        return plain(finder.nearest(item, method or None, other_subjects))

    @router.get("/cases/{case_id}/match/{other}")
    def match(item: Case, other: str) -> Response:
        return plain(side_by_side(bench, item, bench.item(other)))

    @router.get("/models")
    def saved_models() -> Response:
        return plain(list(models.find_models(bench)))

    @router.get("/cases/{case_id}/prediction")
    def prediction(item: Case, model: str) -> Response:
        return plain(models.apply_model(bench, model, item))

    return router
