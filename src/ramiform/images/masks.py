"""Tell a mask from a grey image by its content, and find its foreground however it was saved."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramiform.errors import InputError
from ramiform.images.image import Image
from ramiform.tree.tree import Bools

Pixels = NDArray[Any]
SAMPLE = 200_000  # pixels that the first look at an image takes
MAX_LABELS = 4096
LABELS_SHOWN = 8
TRANSPARENT = 2**24  # beyond every packed RGB colour
LOSSY = ("JPEG", "MPO")
WRONG_LAYER = "check that the right layer was saved"
QUIET_LEVELS = 3  # by which JPEG makes a flat background waver
CLEAR_MAJORITY = 2 / 3
# Volume over thickness squared (or cubed): a disc or a ball scores about a third of this.
BULKY = {2: 50, 3: 1000}


@dataclass(frozen=True, eq=False)
class FoundMask:
    """A mask's foreground, and how it was told from the background."""

    mask: Bools
    note: str


def find_mask(image: Image, labels: Sequence[str] = (), force: bool = False) -> FoundMask | None:
    """Return the foreground of a mask, or None for a grey image.

    labels: the values or colours to keep of a label map, or "all".
    force: split the image at half of its range even if it looks grey.
    """
    found = _of_segments(image, labels) if image.segments else _foreground(image, labels, force)
    if found is not None and image.valid is not None:
        found = FoundMask(found.mask & image.valid, found.note)
    return found if found is None or found.mask.ndim > 2 else _without_frame(found)


def _without_frame(found: FoundMask) -> FoundMask:
    """Clear the margin that a figure or a screenshot puts all around a mask."""
    rows, columns = (np.asarray(found.mask.all(axis)) for axis in (1, 0))
    if not (rows[0] and rows[-1] and columns[0] and columns[-1]):
        return found
    inner = tuple(slice(full.argmin(), len(full) - full[::-1].argmin()) for full in (rows, columns))
    mask = np.zeros_like(found.mask)
    mask[inner] = found.mask[inner]
    if not mask.any():
        raise InputError("the mask is solid, or empty, within a frame", WRONG_LAYER)
    return FoundMask(mask, f"{found.note}, without its frame")


def _of_segments(image: Image, labels: Sequence[str]) -> FoundMask:
    """Return the chosen segments of a segmentation, with all that they share with others."""
    assert image.segments is not None
    values, name = image.pixels, _Namer(False, None)
    census: Counter[Any] = Counter()
    for plane in _planes(values):
        levels, counts = np.unique(plane[plane > 0], return_counts=True)
        census.update(dict(zip(levels.tolist(), counts.tolist(), strict=True)))
    if not census:
        raise _uniform(0, False)
    present = {number for value in census for number in image.segments[value]}
    wanted = _chosen(present, labels, name, lambda: _one_structure(values, 0, census))
    mask = _select(values, {value for value in census if image.segments[value] & wanted})
    noun = "segment" if len(wanted) == 1 else "segments"
    return FoundMask(mask, f"read as a segmentation: {noun} {name.list(sorted(wanted))}")


def _foreground(image: Image, labels: Sequence[str], force: bool) -> FoundMask | None:
    pixels, colour, visible = _without_alpha(image)
    values = _packed(pixels, visible) if colour else pixels
    background = _background(values)
    census = _census(values, background)
    if census is not None and not census:
        raise _uniform(background, colour)
    name = _Namer(colour, image.palette)
    exact = image.format not in LOSSY
    if census is not None and (
        len(census) == 1 or (exact and (labels or _is_label_map(values, background, census)))
    ):
        wanted = _chosen(
            set(census), labels, name, lambda: _one_structure(values, background, census)
        )
        mask = _select(values, wanted) if wanted != set(census) else _differs(values, background)
        shown = f"{name.list(sorted(wanted))} on {name(background)}"
        return FoundMask(mask, f"read as a {'mask' if len(census) == 1 else 'label map'}: {shown}")
    if visible is not None and visible.mean() < 1 - CLEAR_MAJORITY:
        return FoundMask(visible, "read as a mask: opaque on transparent")
    return _soft_mask(pixels, colour, force)


def _without_alpha(image: Image) -> tuple[Pixels, bool, Bools | None]:
    """Return the pixels, whether they are RGB, and the opaque ones if any are transparent."""
    pixels, visible = image.pixels, None
    if pixels.dtype.kind == "f" and not np.isfinite(pixels.sum(dtype=float)):
        known = pixels[np.isfinite(pixels)]
        fill = min(known.min(initial=0), 0)
        pixels = np.nan_to_num(pixels, nan=fill, neginf=fill, posinf=known.max(initial=1))
    if image.layers != "colour":
        return pixels, False, None
    if pixels.shape[-1] == 4:
        pixels, alpha = pixels[..., :3], pixels[..., 3]
        if alpha.min() < alpha.max():
            if (pixels == pixels[(0,) * alpha.ndim]).all():  # the picture is in the alpha alone
                return alpha, False, None
            visible = alpha > alpha.max() / 2
            visible = None if visible.all() else visible
    red, green, blue = np.moveaxis(pixels, -1, 0)
    if visible is None and np.array_equal(red, green) and np.array_equal(red, blue):
        return (red, False, None) if image.palette is None else (pixels, True, None)
    if pixels.dtype != np.uint8:
        pixels = (pixels.clip(0) * np.float32(255 / max(pixels.max(), 1e-30))).astype(np.uint8)
    return pixels, True, visible


def _packed(rgb: Pixels, visible: Bools | None) -> Pixels:
    red, green, blue = (rgb[..., i].astype(np.int32) for i in range(3))
    packed = red << 16 | green << 8 | blue
    return packed if visible is None else np.where(visible, packed, TRANSPARENT)


def _planes(values: Pixels) -> Iterator[Pixels]:
    """Work goes slice by slice, so that it needs little memory beside a large volume."""
    return iter(values if values.ndim == 3 else values[None])


def _sample(values: Pixels, dimensions: int) -> Pixels:
    size = np.prod(values.shape[:dimensions])
    step = int((size / SAMPLE) ** (1 / dimensions)) | 1
    return values[(slice(None, None, step),) * dimensions]


def _background(values: Pixels) -> Any:
    """Return the commonest value, or the border's commonest if none has a clear majority."""
    levels, counts = np.unique(_sample(values, values.ndim), return_counts=True)
    if counts.max() < CLEAR_MAJORITY * counts.sum():
        border = [values[..., [0, -1], :].ravel(), values[..., [0, -1]].ravel()]
        levels, counts = np.unique(np.concatenate(border), return_counts=True)
    return levels[counts.argmax()].item()


def _census(values: Pixels, background: Any) -> Counter[Any] | None:
    """Count the pixels of each other value; None if there are too many values for labels."""
    sample = _sample(values, values.ndim)
    if (sample == background).mean() < 0.5 and len(np.unique(sample)) > LABELS_SHOWN:
        return None
    census: Counter[Any] = Counter()
    for plane in _planes(values):
        others = plane[plane != background]
        if len(others) and others.min() == others.max():
            census[others[0].item()] += len(others)
        elif len(others):
            levels, counts = np.unique(others, return_counts=True)
            census.update(dict(zip(levels.tolist(), counts.tolist(), strict=True)))
        if len(census) > MAX_LABELS:
            return None
    return census


def _neighbours(values: Pixels, background: Any) -> Iterator[tuple[Pixels, Pixels]]:
    """Yield the values of pairs of adjacent pixels, of which at least one is foreground."""
    before = None
    for plane in _planes(values):
        pairs = [(plane[1:], plane[:-1]), (plane[:, 1:], plane[:, :-1])]
        for a, b in pairs if before is None else [*pairs, (plane, before)]:
            either = (a != background) | (b != background)
            yield a[either], b[either]
        before = plane


def _is_label_map(values: Pixels, background: Any, census: Counter[Any]) -> bool:
    """Labels fill regions; the shades of a grey image or of a smoothed edge keep changing."""
    levels = np.array(sorted(census), values.dtype)
    same, pairs = np.zeros(len(levels), int), 0
    for a, b in _neighbours(values, background):
        same += np.bincount(np.searchsorted(levels, a[a == b]), minlength=len(levels))
        pairs += int(((a != background) & (b != background)).sum())
    filled = same >= 0.8 * np.array([census[level] for level in levels.tolist()])
    return bool(same.sum() >= 0.85 * pairs and filled.mean() >= 0.5)


class _Namer:
    """Spells and parses labels: numbers, or colours and their palette indices."""

    def __init__(self, colour: bool, palette: Pixels | None) -> None:
        self.colour = colour
        self.palette = [] if palette is None else _packed(palette, None).tolist()

    def __call__(self, value: Any) -> str:
        if not self.colour:
            return str(value) if isinstance(value, int) else f"{value:g}"
        if value == TRANSPARENT:
            return "transparent"
        index = f" ({self.palette.index(value)})" if value in self.palette else ""
        return f"#{value:06x}{index}"

    def list(self, values: Sequence[Any]) -> str:
        more = f" and {len(values) - LABELS_SHOWN} more" if len(values) > LABELS_SHOWN else ""
        return ", ".join(map(self, values[:LABELS_SHOWN])) + more

    def parse(self, text: str) -> Any:
        from PIL.ImageColor import getrgb

        try:
            if not self.colour:
                return float(text)
            if text.isdigit():
                return self.palette[int(text)]
            # Painters' green is the full channel, which CSS calls lime.
            red, green, blue = getrgb("lime" if text.lower() == "green" else text)[:3]
            return red << 16 | green << 8 | blue
        except (ValueError, IndexError):
            return None


def _chosen(
    present: set[Any], labels: Sequence[str], name: _Namer, is_one_structure: Callable[[], bool]
) -> set[Any]:
    remedy = f"choose among {name.list(sorted(present))} with --mask-label, or give it 'all'"
    if labels and "all" not in labels:
        shown = {name(value): value for value in present}  # a scaled value is shown rounded
        wanted = {label: shown.get(label, name.parse(label)) for label in labels}
        for label, value in wanted.items():
            if value not in present:
                raise InputError(f"the mask has no label {label}", remedy)
        return set(wanted.values())
    if len(present) > 1 and not labels and not is_one_structure():
        raise InputError(f"the label map holds {len(present)} different structures", remedy)
    return present


def _one_structure(values: Pixels, background: Any, census: Counter[Any]) -> bool:
    """Tell whether the labels are parts of one tree: all joined, and no large one a lump."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    levels = np.array(sorted([*census, background]), values.dtype)
    borders = [np.stack([a[a != b], b[a != b]]) for a, b in _neighbours(values, background)]
    pairs = np.searchsorted(levels, np.concatenate(borders, axis=1))
    surface = np.bincount(pairs.ravel(), minlength=len(levels)).clip(1)
    volume = np.array([census[level] for level in levels.tolist()])
    large = volume > 0.25 * volume.sum()
    if (volume[large] / (volume / surface)[large] ** values.ndim < BULKY[values.ndim]).any():
        return False
    touching = pairs[:, (levels[pairs] != background).all(axis=0)]
    graph = coo_array((np.ones(touching.shape[1]), tuple(touching)), shape=(len(levels),) * 2)
    return bool(connected_components(graph, directed=False)[0] == 2)  # with the background


def _differs(values: Pixels, background: Any) -> Bools:
    return np.ascontiguousarray(values != background)


def _select(values: Pixels, wanted: set[Any]) -> Bools:
    mask = np.empty(values.shape, bool)
    for plane, out in zip(_planes(values), _planes(mask), strict=True):
        out[:] = np.isin(plane, list(wanted))
    return mask


def _uniform(value: Any, colour: bool) -> InputError:
    state = "empty" if value <= 0 else "solid"
    shown = f"#{value:06x}" if colour else f"{value:g}"
    return InputError(f"the mask is {state}: every pixel is {shown}", WRONG_LAYER)


def _soft_mask(pixels: Pixels, colour: bool, force: bool) -> FoundMask | None:
    """Read a mask that JPEG or resizing has blurred: two levels, and little between them."""
    from scipy import ndimage

    layered = pixels if colour else pixels[..., None]
    sample = _sample(layered, layered.ndim - 1).reshape(-1, layered.shape[-1])
    base = np.median(sample, axis=0).astype(np.float32)
    span = float(pixels.max()) - float(pixels.min())
    # In grey levels too, or one hot pixel would make all that a camera saw seem flat.
    quiet = QUIET_LEVELS if pixels.dtype.kind in "iu" else 0.02 * span
    if not force and (np.abs(sample - base).max(axis=1) <= min(0.02 * span, quiet)).mean() < 0.55:
        return None

    def distances() -> Iterator[Pixels]:
        for plane in layered if layered.ndim == 4 else layered[None]:
            layers = [np.abs(plane[..., i] - level) for i, level in enumerate(base)]
            yield np.maximum.reduce(layers)

    peak = max(float(distance.max()) for distance in distances())
    marked = np.concatenate([distance[distance > 0.25 * peak] for distance in distances()])
    top = float(np.percentile(marked, 90))
    # An overexposed stack looks much like a blurred mask, and JPEG seldom blurs a stack.
    is_stack = layered.ndim == 4 and pixels.dtype.kind in "iu"
    if not force and (marked > 0.75 * top).mean() < (0.7 if is_stack else 0.4):
        return None
    mask = np.empty(layered.shape[:-1], bool)
    stray = 0
    for distance, out in zip(distances(), _planes(mask), strict=True):
        out[:] = distance > top / 2
        # JPEG rings within its blocks. Anything farther from the foreground is a fainter object.
        near = ndimage.maximum_filter(distance > top / 4, 17) if out.any() else out
        stray += int(((distance > min(0.08 * top, 3 * quiet)) & ~near).sum())
    if not force and stray > 0.25 * mask.sum():
        return None
    shade = "dark on light" if base.mean() > (float(pixels.min()) + span / 2) else "light on dark"
    return FoundMask(mask, f"read as a mask with soft or noisy edges: {shade}, split halfway")
