"""What a device adds around and over a picture: its field, margins, lettering and scale bars."""

import string
from functools import cache
from importlib.resources import files

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ramiform.simulate.scenes.canvas import Canvas, Grey, step
from ramiform.simulate.scenes.chance import Chance, heading
from ramiform.simulate.scenes.textures import cloud

FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSerif", "STIXGeneral", "cmss10")
ALPHABETS = (
    string.ascii_uppercase + "  ^,",
    string.ascii_letters + "aeiou   ",
    string.digits + " -/:.",
    string.ascii_uppercase + string.digits + "  :",
)


def beyond(canvas: Canvas, chance: Chance, bright: float = 0.5) -> float:
    """Return a level for what lies outside the scene; ``bright`` is the chance of a high one."""
    low, high = np.quantile(canvas.light[::8, ::8], [0.01, 0.99])
    extra = (high - low) * chance.scale(0.05, 3)
    return float(high + extra if chance.happens(bright) else low - extra)


def add_round_field(canvas: Canvas, chance: Chance, bright: float = 0.5) -> None:
    """Keep a circle, as a fundus camera or an image intensifier does, with a glow at its rim."""
    side = min(canvas.shape)
    centre, radius = chance.place(canvas.shape, 0.44), side * chance.between(0.44, 0.68)
    inside = radius - canvas.distance(centre)
    if chance.happens(0.4):  # the notch that marks which way is up
        notch = canvas.distance(centre + radius * heading(chance.angle()))
        inside = np.maximum(inside, chance.between(6, 18) - notch)
    _keep(canvas, chance, inside, beyond(canvas, chance, bright))


def add_shutter(canvas: Canvas, chance: Chance, bright: float = 0.5) -> None:
    """Keep a rectangle, which may be turned, as shutters, a plate or a slide's edge do."""
    angle = chance.one_of([0, 0, 0.02, 0.8]) * chance.between(-1, 1)
    along, across = canvas.frame(np.array(canvas.shape[::-1]) / 2, angle)
    half = max(canvas.shape) / 2
    left, right, top, bottom = (half * (1.01 - chance.scale(0.01, 0.4)) for _ in range(4))
    inside = np.minimum(np.minimum(along + left, right - along), top - across)
    _keep(canvas, chance, np.minimum(inside, across + bottom), beyond(canvas, chance, bright))


def _keep(canvas: Canvas, chance: Chance, inside: Grey, level: float) -> None:
    if chance.happens(0.6):
        rim = 1 / (1 + ((inside - chance.between(0, 9)) / chance.scale(1, 14)) ** 4)
        uneven = 1 + chance.between(0, 1) * cloud(chance, canvas.shape, chance.scale(15, 200))
        canvas.light += chance.sign() * chance.scale(0.1, 2) * rim * uneven
    outside = step(-inside, chance.scale(0.5, 3.5))
    canvas.cover(outside, level + chance.one_of([0, 0, 0.1, 0.4]) * canvas.light)


def add_margin(canvas: Canvas, chance: Chance) -> None:
    """Pad the finished picture with one level, as after a crop, a turn or a screenshot."""
    angle = chance.happens(0.4) * chance.between(-0.8, 0.8)
    along, across = canvas.frame(chance.place(canvas.shape, 0.42), angle)
    half = max(canvas.shape) * chance.rng.uniform(0.3, 0.55, 2)
    outside = np.maximum(np.abs(along) - float(half[0]), np.abs(across) - float(half[1]))
    canvas.cover(outside.clip(0, 1), beyond(canvas, chance))


def add_lettering(canvas: Canvas, chance: Chance) -> None:
    """Burn in lines of text, large markers, arrows and scale bars."""
    ink, boxes = (Image.new("L", canvas.shape[::-1]) for _ in range(2))
    pen, box_pen = ImageDraw.Draw(ink), ImageDraw.Draw(boxes)
    for _ in range(chance.count(1, 5)):
        x, y = chance.place(canvas.shape) - 20
        if chance.happens(0.25):
            _draw_scale_bar(pen, chance, x, y)
            continue
        is_marker = chance.happens(0.2)
        size = int(chance.scale(20, 70) if is_marker else chance.scale(7, 28))
        letters = list(chance.one_of(ALPHABETS))
        lengths = (
            [chance.count(1, 3)] if is_marker else chance.rng.integers(3, 22, chance.count(1, 4))
        )
        text = "\n".join("".join(chance.rng.choice(letters, n)) for n in lengths)
        font = _font(chance.count(0, len(FONTS)), size)
        pen.text((x, y), text, 255, font)
        box_pen.text((x, y), text, 255, font, stroke_width=2 + size // 8)
    level = beyond(canvas, chance, 0.6)
    around = np.asarray(boxes, np.float32) / 255
    if chance.happens(0.1):  # outlined letters
        canvas.cover(around, beyond(canvas, chance))
    canvas.cover(np.asarray(ink, np.float32) / 255, level)
    canvas.text = np.maximum(canvas.text, around)


def _draw_scale_bar(pen: ImageDraw.ImageDraw, chance: Chance, x: float, y: float) -> None:
    along = heading(chance.one_of([0, 0, np.pi / 2, chance.angle()]))
    across, start = np.array([-along[1], along[0]]), np.array([x, y])
    length, width = chance.scale(25, 260), int(chance.scale(1, 9))
    end = start + length * along
    pen.line([*start, *end], 255, width)
    if chance.happens(0.2):  # an arrow
        pen.polygon([*(end + 12 * along), *(end + 7 * across), *(end - 7 * across)], 255)
    elif chance.happens(0.5):  # a ruler
        for tick in np.linspace(start, end, chance.one_of([2, 6, 11, 21])):
            pen.line([*tick, *(tick + 8 * across)], 255, min(width, 2))


@cache
def _font(number: int, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    if number == len(FONTS):
        return ImageFont.load_default(size)
    path = files("matplotlib") / "mpl-data" / "fonts" / "ttf" / f"{FONTS[number]}.ttf"
    return ImageFont.truetype(str(path), size)
