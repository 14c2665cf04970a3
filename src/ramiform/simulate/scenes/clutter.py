"""What lies in a picture and is no tree: bones, edges, spots, streaks and instruments."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw
from scipy import ndimage

from ramiform.simulate.scenes.camera import blurred
from ramiform.simulate.scenes.canvas import Canvas, CrossSection, Grey, step
from ramiform.simulate.scenes.chance import Chance, heading
from ramiform.simulate.scenes.looks import ripple
from ramiform.simulate.scenes.textures import cloud, fibres, tissue
from ramiform.tree.tree import Floats, Tree

FULL_SIDE = 512  # lengths are drawn for a picture of this size


def line(start: Floats, angles: Floats, radius: float) -> Tree:
    """Return an unbranched line that takes a step of 2 pixels along each of the angles."""
    xy = start + 2 * np.cumsum(np.column_stack([np.cos(angles), np.sin(angles)]), axis=0)
    n = len(angles) + 1
    return Tree(np.arange(n) - 1, np.vstack([start, xy]), np.full(n, radius))


def add_edge(canvas: Canvas, chance: Chance, strength: float) -> None:
    """Add the curved outline of something large, such as the diaphragm or a stain."""
    radius = chance.scale(60, 900)
    centre = chance.place(canvas.shape) + radius * heading(chance.angle())
    inside = radius - canvas.distance(centre, chance.scale(0.8, 1.25), chance.angle())
    inside += chance.scale(0.5, 14) * cloud(chance, canvas.shape, chance.scale(20, 150))
    body = step(inside, chance.scale(0.7, 9))
    if chance.happens(0.5):  # a dome, which thickens away from its outline
        body *= 0.4 + np.sqrt(np.abs(inside) / 150)
    canvas.light += chance.sign() * strength * body


def add_ribs(canvas: Canvas, chance: Chance, strength: float) -> None:
    """Add a family of curved bands, each with a dense line along one or both of its edges."""
    radius = chance.scale(180, 1200)
    centre = chance.place(canvas.shape) + radius * heading(chance.angle())
    across = canvas.distance(centre, chance.scale(0.7, 1.4), chance.angle())
    across += chance.between(2, 14) * cloud(chance, canvas.shape, 170)
    period = chance.scale(30, 150)
    phase = across % period - period / 2
    inside = chance.between(0.13, 0.3) * period - np.abs(phase)
    cortex = 1 / (1 + (inside / chance.scale(1, 4) - 0.7) ** 4)
    cortex *= 1 + chance.between(0, 1) * np.sign(phase)
    ribs = (
        chance.between(0.2, 1) * step(inside, chance.scale(1, 4)) + chance.between(0, 0.7) * cortex
    )
    canvas.light += strength * ribs * (0.7 + 0.6 * cloud(chance, canvas.shape, 160)).clip(0)


def add_spine(canvas: Canvas, chance: Chance, strength: float) -> None:
    """Add a column of vertebrae, with their end plates and the rings of their pedicles."""
    angle = chance.angle()
    along, across = canvas.frame(chance.place(canvas.shape, 0.1), angle)
    zoom = max(canvas.shape) / FULL_SIDE
    height, width = zoom * chance.between(50, 110), zoom * chance.between(35, 75)
    along = (along + 5 * cloud(chance, canvas.shape, 45)) % height - height / 2
    across = np.abs(across + 4 * cloud(chance, canvas.shape, 35))
    waist = width * (0.85 + 0.8 * (along / height) ** 2)
    inside = np.minimum(0.42 * height - np.abs(along), waist - across)
    pedicle = np.hypot(across - chance.one_of([0, 0.6]) * width, 0.6 * along) - chance.between(
        6, 13
    )
    outlines = 1 / (1 + (inside / 2) ** 2) + 1 / (1 + (pedicle / 2) ** 2)
    outlines += (
        0.35 * fibres(chance, canvas.shape, 1.5, 14, angle + np.pi / 2) * step(inside + 8, 6)
    )
    outlines *= (0.6 + 0.6 * cloud(chance, canvas.shape, 25)).clip(0)
    canvas.light += strength * (step(inside, 3) * chance.between(0, 1) + outlines)
    canvas.light += strength * chance.between(0, 3) * step(width - across, chance.scale(2, 20))


def add_fibres(canvas: Canvas, chance: Chance, strength: float) -> None:
    """Add patches of streaks, such as muscle, ligaments or the markings of a lung."""
    width = chance.scale(0.8, 6)
    for _ in range(chance.count(1, 2)):
        length = width * chance.scale(6, 30)
        streaks = fibres(chance, canvas.shape, width, length, chance.angle())
        canvas.light += strength * streaks * cloud(chance, canvas.shape, 170).clip(0, 1)


def add_spots(canvas: Canvas, chance: Chance, strength: float, largest: float = 12) -> None:
    """Add dust, cells, bubbles or bleeds: round or ragged, filled or hollow, often in a crowd."""
    sheet = Image.new("F", canvas.shape[::-1])
    pen = ImageDraw.Draw(sheet)
    size, rings = chance.scale(0.7, largest), chance.happens(0.2)
    centre, spread = chance.place(canvas.shape), chance.scale(30, 400)
    for _ in range(int(chance.scale(3, 500 / size))):
        x, y = centre + spread * chance.rng.standard_normal(2)
        a, b = size * chance.scale(0.4, 1.6) * chance.rng.lognormal(0, 0.22, 2)
        value = chance.scale(0.25, 1)
        pen.ellipse([x - a, y - b, x + a, y + b], value * (not rings), value, chance.count(1, 2))
    spots = ndimage.gaussian_filter(
        np.asarray(sheet), chance.scale(0.5, 0.7 + size / 3), truncate=3
    )
    if chance.happens(0.4):
        spots *= (1 + 0.6 * cloud(chance, canvas.shape, max(size, 2.5))).clip(0)
    canvas.light += strength * spots


def add_lumps(canvas: Canvas, chance: Chance, strength: float) -> None:
    """Add ragged patches with sharp outlines, such as soil, lobules or a glare."""
    pattern = tissue(chance, canvas.shape, chance.between(1.2, 2), 3)
    canvas.light += strength * step(pattern - chance.between(1, 2.6), chance.scale(0.03, 0.4))


def add_scratch(canvas: Canvas, chance: Chance, strength: float) -> None:
    """Add a ruler-straight line, such as a scratch, a seam or the edge of a plate."""
    angle = chance.count(0, 3) * np.pi / 2 + chance.one_of([0, 0.02, 1]) * chance.between(-1, 1)
    along, across = canvas.frame(chance.place(canvas.shape), angle)
    stripe = step(chance.scale(0.5, 5) - np.abs(across), 0.7)
    canvas.light += strength * stripe * step(chance.scale(150, 900) - np.abs(along), 5)


def catheter(canvas: Canvas, chance: Chance, tip: Floats, angle: float, radius: float) -> Grey:
    """Return a tube of even width that leaves ``tip`` along ``angle``, hooks and runs off."""
    side = max(canvas.shape)
    gone = np.arange(int(0.6 * side)) * 2 * FULL_SIDE / side
    angles = np.full(len(gone), angle)
    for at, most in ((chance.between(0, 40), 1.6), (chance.between(15, 120), 2.7)):
        turn = chance.sign() * most * chance.between(0, 1) * chance.happens(0.8)
        angles += turn * (0.5 + 0.5 * np.tanh((gone - at) / chance.scale(4, 45)))
    angles += chance.between(-0.004, 0.004) * gone
    # A hook that looks sharp is a wide one seen from the side, where the tube runs along the beam.
    sharpness = np.abs(np.gradient(np.append(angles[0], angles)))
    foreshortening = 1 + chance.between(0, 1.2) * (5 * sharpness).clip(0, 1)
    return instrument(canvas, chance, line(tip, angles, radius), foreshortening)


def instrument(canvas: Canvas, chance: Chance, course: Tree, density: ArrayLike = 1) -> Grey:
    """Record a line as an instrument, and return its light.

    It is a tube too. From close by it may look just like a smooth vessel, and a network that had
    to choose would cut real vessels; the tracer chooses later, with the whole tree in view.
    """
    profile = CrossSection(chance.between(0, 0.7), chance.happens(0.25) * chance.between(0.1, 0.6))
    filling = np.exp(chance.between(0, 0.2) * ripple(course, chance, 70))
    free = 1 - canvas.tube
    drawn = canvas.add_tree(course, filling * density, profile)
    canvas.instrument = np.maximum(canvas.instrument, (4 * blurred(drawn, 1.5)).clip(0, 1) * free)
    return drawn


def joined(canvas: Canvas, dye: Grey, tube: Grey, mouth: Floats) -> Grey:
    """Add a catheter to the dye. At the mouth it lies inside the dye, and so adds nothing."""
    return dye + tube - np.minimum(dye, tube) * canvas.glow(mouth, 20)


def add_wall(canvas: Canvas, chance: Chance, strength: float) -> None:
    """Add long, gentle arcs that cross at narrow angles, as the ribs do at the chest wall."""
    place, angle = chance.place(canvas.shape), chance.angle()
    for _ in range(chance.count(2, 5)):
        radius = chance.scale(250, 1100)
        through = place + chance.rng.normal(0, 30, 2)
        across = canvas.distance(through + radius * heading(angle + chance.between(-0.4, 0.4)))
        across = chance.sign() * (across - radius) / chance.scale(1.2, 5)
        edge = 1 / (1 + across**2) + chance.between(0, 0.9) * step(across, 1)
        fading = canvas.glow(through, chance.between(90, 300))
        canvas.light += strength * chance.scale(0.4, 1.2) * edge * fading


def add_wire(canvas: Canvas, chance: Chance, strength: float) -> None:
    """Add a lead that crosses the whole picture, or a row of the loops that close a breastbone."""
    angle, through = chance.angle(), chance.place(canvas.shape)
    if chance.happens(0.7):
        angles = angle + chance.between(-0.005, 0.005) * np.arange(-350, 350)
        start = through - 2 * np.column_stack([np.cos(angles), np.sin(angles)])[:350].sum(axis=0)
        lead = line(start, angles, chance.scale(0.7, 4.5))
        canvas.light += strength * instrument(canvas, chance, lead)
        return
    for i in range(chance.count(1, 4)):
        turned = np.linspace(0, chance.between(5, 8), chance.count(25, 70))
        angles = chance.angle() + turned + 0.6 * np.sin(2 * turned)
        loop = line(through + 80 * i * heading(angle), angles, chance.between(1, 2))
        canvas.light += 1.5 * strength * canvas.stroke(loop, 1.0, CrossSection())


def pool(canvas: Canvas, chance: Chance, centre: Floats, radius: float) -> Grey:
    """Return a ragged pool, as of contrast that has leaked."""
    inside = radius - canvas.distance(centre, chance.scale(0.6, 1.7), chance.angle())
    inside += 0.25 * radius * cloud(chance, canvas.shape, max(radius / 1.5, 3))
    return step(inside, radius * chance.scale(0.04, 0.5))
