"""What the page draws of a case: its tree as arrays, the image behind it, and a thumbnail."""

import json
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ramiform.corrections.choices import junctions_of
from ramiform.corrections.history import count_tips
from ramiform.corrections.journal import Event
from ramiform.corrections.replay import losses_of
from ramiform.describe.paper.strings import prufer
from ramiform.files import write_durably
from ramiform.tree.canonical import Form, canonical_form, point_branches
from ramiform.tree.drawing import diagram, draw_tree, view_axes
from ramiform.tree.tree import Floats, Ints, Tree
from ramiform.workbench.bench import FIELDS, Workbench
from ramiform.workbench.editor import Editor
from ramiform.workbench.images import OpenImage, read_pixels
from ramiform.workbench.item import Item
from ramiform.workbench.remedies import for_page
from ramiform.workbench.trees import drawn_tree, placed_tree

DOUBTFUL = 0.8  # a decision that is less certain is marked
MAX_SHOWN = 36_000_000  # pixels; a larger image is shown at a whole fraction of its size
MAX_DOTS = 25_000
THUMBNAIL = (448, 288)
MAX_THUMBNAIL_POINTS = 6_000
TEXT_SOUGHT = (1024, 1024)  # the size at which a thumbnail's text is sought
TRACED = "#22d3ee"  # a tree on the black of an image
HIDDEN = "Hidden: has patient text"


def case_view(editor: Editor) -> dict[str, Any]:
    """Return the case's state, and its tree with the canonical form and the string."""
    bench, item, history = editor.bench, editor.item, editor.history
    tree, tracing = history.tree, history.tracing
    image = editor.image if item.kind == "image" else None
    notes = [*(tracing["notes"] if tracing else ()), *(image.notes if image else ())]
    notes[:0] = editor.notes
    aspect = list(image.grid.spacing) if image and len(image.shape) == 3 else [1.0, 1.0, 1.0]
    view = dict(zip(FIELDS, bench.row(item), strict=True)) | {
        "edits": history.n_edits,
        "checked": history.checked,
        "lastEdit": editor.last_key,
        "undo": history.can_undo,
        "redo": history.can_redo,
        "losses": losses_of(tracing),
        "notes": [
            bench.blinded(note, item) for note in filter(None, [item.why, *map(for_page, notes)])
        ],
        "decisions": _decisions(tracing, tree, history.opened_gaps()) if tracing and tree else [],
        "diagram": tree is not None and tree.xyz is None,
        "size": [*image.shape[::-1], 1][:3] if image else None,
        "solid": len(image.shape) == 3 if image else _is_solid(editor.tree),
        "rooted": image is not None and image.options.root is not None,
        "scale": _scale(image, tree),
        **_tracer_view(image, tracing, is_doubtful=item.state == "doubtful"),
        "aspect": aspect,
    }
    if tree is None:
        return view
    form = canonical_form(tree)
    branch, layout = point_branches(tree, form), diagram(form)
    xyz = diagram_points(form, branch) if tree.xyz is None else tree.xyz
    return view | {
        "axes": view_axes(xyz * aspect).tolist() if view["solid"] else None,
        "strahler": int(form.strahler[0]),
        "xyz": xyz.astype(np.float32),
        "parent": tree.parent,
        "branch": branch,
        "nodeParent": form.parent,
        "nodePoint": form.point,
        "preorder": form.preorder,
        "prufer": prufer(form),
        "layout": layout.astype(np.float32),
    }


def _tracer_view(image: OpenImage | None, tracing: Event | None, *, is_doubtful: bool) -> Event:
    """Return the tracer's options for this case, and its doubts."""
    if image is None:
        return {"traced": False, "regions": [], "doubts": []}
    shortest = (tracing or {}).get("shortest")
    return {
        "traced": tracing is not None,
        "regions": (tracing or {}).get("exclude", []),
        "doubts": list(map(for_page, tracing["doubts"])) if tracing and is_doubtful else [],
        "shortest": image.options.shortest_twig if shortest is None else shortest,
        "twigScale": (float(np.mean(image.grid.spacing[:2])), image.grid.unit or "units"),
    }


def outline(tree: Tree) -> dict[str, Any]:
    """Return just enough of a tree to draw it."""
    assert tree.xyz is not None
    branch = point_branches(tree, canonical_form(tree))
    xyz = tree.xyz.astype(np.float32)
    return {"tips": count_tips(tree), "xyz": xyz, "parent": tree.parent, "branch": branch}


def diagram_points(form: Form, branch: Ints) -> Floats:
    """Return (n, 3) places in the canonical diagram, for the points of a tree without positions."""
    return np.pad(diagram(form)[branch], [(0, 0), (0, 1)])


def backdrop(editor: Editor, blind: bool) -> dict[str, Any]:
    """Return a flat image's pixels at their full depth, or dots on a volume's vessels.

    ``faint`` has the dots of what is bright but not segmented, where branches may be missing.

    In blind mode, text in the picture is blanked. If its file says that the text names the patient,
    the mask is shown instead.
    """
    image = editor.image
    if len(image.shape) == 3:
        hidden = blind and image.image.private
        faint = np.empty(0, int) if hidden else editor.volume_snapper.faint_voxels(MAX_DOTS)
        return {"cloud": _dots(np.flatnonzero(image.mask()), image), "faint": _dots(faint, image)}
    step = int(np.ceil(np.sqrt(np.prod(image.shape) / MAX_SHOWN)))
    shown = image.mask() if blind and image.image.private else image.shown
    pixels = _as_integers(shown[::step, ::step])
    if blind:
        from ramiform.trace.lettering import without_text

        pixels = without_text(pixels)
    low, high = _usual_range(pixels)
    height, width = pixels.shape[:2]
    channels = 3 if pixels.ndim == 3 else 1
    sizes = {"width": width, "height": height, "channels": channels, "step": step}
    return sizes | {"low": low, "high": high, "pixels": pixels}


def _dots(voxels: ArrayLike, image: OpenImage) -> Floats:
    """Return (x, y, z) for some of the voxels with these flat indices."""
    indices = np.asarray(voxels, np.int64)
    chosen = np.random.default_rng(0).choice(indices, min(len(indices), MAX_DOTS), replace=False)
    return np.column_stack(np.unravel_index(chosen, image.shape)[::-1]).astype(np.float32)


def thumbnail(bench: Workbench, item: Item) -> tuple[bytes, str]:
    """Return a small picture of the case, and its media type."""
    if item.kind == "tree":
        return draw_tree(placed_tree(bench, item), size=160).encode(), "image/svg+xml"
    # A traced volume is shown by its tree, since no slice's direction is that of the other views.
    if item.progress.state and item.source and item.source.dimensions == 3:
        placed = placed_tree(bench, item)
        colors = [TRACED] * canonical_form(placed).n_nodes
        return draw_tree(placed, colors=colors, size=160).encode(), "image/svg+xml"
    from PIL import Image, ImageDraw

    small, (columns, rows) = _small_image(bench, item)
    picture = Image.open(BytesIO(small)).convert("RGB")
    tree = drawn_tree(bench, item)
    if tree is not None and tree.xyz is not None:
        at = ((tree.xyz[:, columns[0]] + 0.5) * picture.width / columns[1]).tolist()
        down = ((tree.xyz[:, rows[0]] + 0.5) * picture.height / rows[1]).tolist()
        points, pen = list(zip(at, down, strict=True)), ImageDraw.Draw(picture)
        starts = np.flatnonzero(tree.parent != np.arange(tree.n_points) - 1).tolist()
        width = 2 if tree.n_points < MAX_THUMBNAIL_POINTS else 1
        for start, end in zip([1, *starts], [*starts, tree.n_points], strict=True):
            if start < end:
                pen.line([points[tree.parent[start]], *points[start:end]], TRACED, width)
        pen.circle(points[0], 6, "#ff5fa2", "white", 2)
    saved = BytesIO()
    picture.save(saved, "JPEG", quality=88, subsampling=0)
    return saved.getvalue(), "image/jpeg"


def _small_image(bench: Workbench, item: Item) -> tuple[bytes, Any]:
    """Return a PNG, and for its columns and its rows the axis and the number of pixels."""
    from PIL import Image, ImageDraw, PngImagePlugin

    path = bench.path(f".cache/{item.digest}.textless.png")
    if not path.exists():
        from ramiform.trace.lettering import without_text

        image = read_pixels(item.entry, bench.folder)
        pixels, axes = image.pixels, [0, 1]
        if image.private:  # no copy is made of text that may identify the patient
            pixels = np.zeros(image.shape, bool)
        elif image.layers:
            pixels = pixels[..., :3] if image.layers == "colour" else pixels.max(axis=-1)
        if len(image.shape) == 3:  # seen from the front if it is a scan, else from above
            along = 1 if image.grid.axes is not None else 2
            pixels, axes = pixels.max(axis=2 - along), [0, 3 - along]
        size = [image.shape[::-1][axis] for axis in axes]
        extent = np.multiply(size, [image.grid.spacing[axis] for axis in axes])
        pixels = _as_integers(pixels)
        low, high = _usual_range(pixels)
        shades = np.interp(np.arange(np.iinfo(pixels.dtype).max + 1), [low, high], [0, 255])
        width, height = np.ceil(extent * min(THUMBNAIL / extent)).astype(int).tolist()
        small = Image.fromarray(shades.astype(np.uint8)[pixels])
        text, saved = PngImagePlugin.PngInfo(), BytesIO()
        text.add_text("axes", json.dumps(list(zip(axes, size, strict=True))))
        small.thumbnail(TEXT_SOUGHT)
        small = Image.fromarray(without_text(np.asarray(small)))
        small = small.resize((width, height), reducing_gap=2)
        if image.private:
            ImageDraw.Draw(small).text(
                (width / 2, height - 8), HIDDEN, "#bbb", anchor="md", font_size=19
            )
        small.save(saved, "PNG", pnginfo=text)
        write_durably(path, saved.getvalue())
    data = path.read_bytes()
    return data, json.loads(Image.open(BytesIO(data)).info["axes"])


def _as_integers(pixels: NDArray[Any]) -> NDArray[Any]:
    if pixels.dtype in (np.uint8, np.uint16):
        return pixels
    if pixels.dtype == bool:
        return pixels.astype(np.uint8) * 255
    known = pixels[np.isfinite(pixels)]
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)
    shares = (pixels.astype(np.float64) - low) / (high - low or 1)
    return (np.nan_to_num(shares).clip(0, 1) * 65535).astype(np.uint16)


def _usual_range(pixels: NDArray[Any]) -> tuple[float, float]:
    """Return the values to show as black and white. A mask is dimmed, to let the tree stand out."""
    sample = pixels[:: len(pixels) // 300 + 1, :: pixels.shape[1] // 300 + 1]
    low, high = np.quantile(sample, [0.002, 0.9995]).tolist()
    if ((sample == low) | (sample == high)).mean() > 0.97:
        low, high = float(pixels.min()), float(pixels.max())
        return low, low + 2.2 * (high - low or 1)
    return low, high


def _scale(image: OpenImage | None, tree: Tree | None) -> tuple[float, str] | None:
    """Return the length and unit of one step across the view, if they are known."""
    if image is not None:  # a volume is shown in its unit already
        step = image.grid.spacing[0] if len(image.shape) == 2 else 1
        return (step, image.grid.unit) if image.grid.unit else None
    return (1, tree.unit) if tree is not None and tree.unit and tree.xyz is not None else None


def _is_solid(tree: Tree) -> bool:
    return tree.xyz is not None and bool(np.ptp(tree.xyz[:, 2]) > 0)


def _decisions(tracing: Event, tree: Tree, gaps: list[list[float]]) -> list[dict[str, Any]]:
    """Return the tracer's decisions, without those in parts that have been deleted since."""
    assert tree.xyz is not None
    junctions = junctions_of(tracing)
    places = np.array([[*one.place, 0][:3] for one in junctions]).reshape(-1, 3)
    # Cells as wide as the thickest duct: a junction's centre is no further from the tree.
    cell = 4 + (0 if tree.radius is None else 2 * np.nan_to_num(tree.radius).max())
    weights = np.array([1, 1 << 20, 1 << 40])
    around = (np.indices((3, 3, 3)).reshape(3, -1).T - 1) @ weights
    cells = np.unique(np.floor(tree.xyz[::2] / cell).astype(np.int64) @ weights)
    near = np.isin((np.floor(places / cell).astype(np.int64) @ weights)[:, None] + around, cells)
    shown = []
    for one, place, on_tree in zip(junctions, places.tolist(), map(any, near), strict=True):
        opened = one.place in gaps
        settled = opened or one.choice is not None
        if on_tree or settled:
            shown.append({
                "kind": "gap" if opened else one.kind,
                "position": place,
                "chosenAt": one.choice.place if one.choice else place,
                "confidence": one.confidence,
                "forced": settled,
                "doubtful": one.confidence < DOUBTFUL and not settled,
            })  # fmt: skip
    return shown
