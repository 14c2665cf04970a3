"""What imaging does to a scene: blur, noise, sharpening, a tone curve and compression."""

import io

import numpy as np
from PIL import Image
from scipy import ndimage

from ramiform.simulate.scenes.canvas import Canvas, Grey
from ramiform.simulate.scenes.chance import Chance
from ramiform.simulate.scenes.textures import cloud


def blurred(light: Grey, width: float) -> Grey:
    return ndimage.gaussian_filter(light, width, truncate=3)


def expose(canvas: Canvas, chance: Chance, noise: float, shot: float = 0.0) -> None:
    """Blur the scene and add noise, of which the share ``shot`` grows with the light."""
    light = blurred(canvas.light, chance.scale(0.35, 1.5))
    grain = chance.rng.standard_normal(canvas.shape, np.float32)
    if chance.happens(0.6):
        grain = blurred(grain, chance.scale(0.4, 1.2))
        grain /= grain.std()
    grain *= np.exp(chance.between(0, 0.35) * cloud(chance, canvas.shape, 200))
    light += noise * grain * (1 + shot * np.sqrt(light.clip(0)))
    if chance.happens(0.35):  # edge enhancement, which gives every edge a halo
        light += chance.scale(0.3, 2) * (
            light - ndimage.uniform_filter(light, 2 * chance.count(1, 7) + 1)
        )
    canvas.light = light


def develop(canvas: Canvas, chance: Chance) -> None:
    """Store the picture as a file does: in a bounded range of grey levels, perhaps as a JPEG."""
    clipped = chance.happens(0.3) * chance.scale(0.0005, 0.02)
    low, high = np.quantile(canvas.light[::2, ::2], [0, 1 - clipped])
    span = float(high - low) + 1e-6
    tone = ((canvas.light - float(low)) / span).clip(0, 1) ** chance.scale(0.7, 1.4)
    if chance.happens(0.8):
        levels = chance.scale(110, 255)
        picture = Image.fromarray((tone * levels + 0.5).astype(np.uint8))
        if chance.happens(0.3):
            saved = io.BytesIO()
            picture.save(saved, "JPEG", quality=chance.count(55, 95))
            picture = Image.open(saved)
        tone = np.asarray(picture, np.float32) / levels
    canvas.light = tone * span
