"""Requests about one case: its pictures, its tree and its edits."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from ramiform.formats.writers import WRITTEN, output_names, tree_bytes
from ramiform.workbench import trees, views
from ramiform.workbench.bench import Workbench
from ramiform.workbench.editor import Editors
from ramiform.workbench.item import Item
from ramiform.workbench.routes.replies import attachment, packed, plain

Number = Annotated[float, Field(ge=-1e15, le=1e15)]
Pixels = Annotated[float, Field(ge=0, le=1e4)]
Place = Annotated[list[Number], Field(min_length=2, max_length=3)]
Tool = Literal[
    "root", "flip", "start", "snap", "draw", "prune", "move", "reattach", "reroot",
    "shorten", "exclude", "include", "undo", "redo", "check",
]  # fmt: skip


class Edit(BaseModel):
    revision: str
    key: Annotated[str, Field(max_length=64)] | None = None
    tool: Tool
    at: Place | None = None
    along: Place | None = None
    path: Annotated[list[tuple[Number, Number, Literal[0]]], Field(max_length=50_000)] | None = None
    point: int | None = None
    onto: int | None = None
    radius: Pixels | None = None
    reach: Pixels | None = None
    shortest: Pixels | None = None
    corners: Annotated[list[tuple[Number, Number]], Field(max_length=5_000)] | None = None
    region: int | None = None


class Twigs(BaseModel):
    shortest: Pixels


class Preparation(BaseModel):
    snap: bool = False
    flip: Place | None = None


def find_case(request: Request, case_id: str) -> Item:
    item: Item = request.app.state.bench.item(case_id)
    request.state.item = item  # so that blind mode can take its names out of any error
    return item


NamedItem = Annotated[Item, Depends(find_case)]


def case_routes(bench: Workbench, editors: Editors) -> APIRouter:
    router = APIRouter(prefix="/cases/{case_id}")

    @router.get("")
    def show(item: NamedItem) -> Response:
        editor = editors.of(item)
        with editor.lock:
            return packed(views.case_view(editor))

    @router.post("/edit")
    def edit(item: NamedItem, wish: Edit) -> Response:
        editor = editors.of(item)
        with editor.lock:
            # The same key again means that our reply was lost, not that more is wanted.
            if wish.key is None or wish.key != editor.last_key:
                action = wish.model_dump(exclude_none=True, exclude={"revision", "key"})
                editor.last_message = editor.edit(action, wish.revision)
                editor.last_key = wish.key
            return packed(views.case_view(editor) | {"message": editor.last_message})

    @router.post("/prepare")
    def prepare(item: NamedItem, wish: Preparation) -> Response:
        if wish.flip is None:
            editors.of(item).prepare(wish.snap)
        else:
            editors.of(item).prepare_flip(wish.flip)
        return plain({})

    @router.post("/twigs")
    def preview_twigs(item: NamedItem, wish: Twigs) -> Response:
        editor = editors.of(item)
        with editor.lock:
            action = {"tool": "shorten", "shortest": wish.shortest}
            return packed(views.outline(editor.retracer.with_shortest_twig(action).tree))

    @router.get("/backdrop")
    def backdrop(item: NamedItem) -> Response:
        return packed(views.backdrop(editors.of(item), bench.settings.blind))

    @router.get("/thumbnail")
    def thumbnail(item: NamedItem) -> Response:
        data, kind = views.thumbnail(bench, item)
        return Response(data, media_type=kind)

    @router.get("/tree")
    def tree(item: NamedItem) -> Response:
        bench.require_sight()
        placed = trees.placed_tree(bench, item)
        kind = "newick" if placed.xyz is None else "swc"
        name = output_names([bench.case(item)], WRITTEN[kind])[0]
        return attachment(tree_bytes(placed, kind), name)

    return router
