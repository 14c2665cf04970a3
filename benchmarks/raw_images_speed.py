"""Time and memory from a raw image to a tree: ``python -m benchmarks.raw_images_speed``.

Both sides start from decoded pixels, on one thread, and are timed in processor seconds. The peer
is told the channel and the polarity; Ramiform finds them, and the scale, for each image alone.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import skan
import tifffile
from skimage.filters import sato, threshold_otsu
from skimage.morphology import skeletonize

import ramiform
from benchmarks.raw_images import FIVE, folder_of
from benchmarks.timing import need_data, show

PEAK = """
import re, sys
import ramiform
for source in sys.argv[2:]:
    ramiform.trace_images(source, sys.argv[1], save_mask=True, fresh=True)
    print(1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
"""


def ours(pixels, spacing=None):
    return ramiform.trace_mask(ramiform.segment_image(pixels, spacing=spacing))


def peer(pixels, dark):
    ridges = sato(pixels[..., 1] if pixels.ndim == 3 else pixels, black_ridges=dark)
    return skan.summarize(
        skan.Skeleton(skeletonize(ridges > threshold_otsu(ridges))), separator="_"
    )


def seconds(job, *arguments):
    start = time.process_time()
    job(*arguments)
    return time.process_time() - start


def pictures():
    for name in ("arcade", *FIVE):
        paths = sorted((folder_of(name) / "images").iterdir())
        images = [ramiform.read_image(path).pixels for path in paths[:: len(paths) // 3][:3]]
        dark = name != "seedlings"
        ours(images[0]), peer(images[0][:200, :200], dark)  # compile
        mine, theirs = np.mean([(seconds(ours, x), seconds(peer, x, dark)) for x in images], axis=0)
        show(f"{name}, times as fast", theirs / mine, 2, note=f"{mine:.2f} s against {theirs:.2f}")


def stacks():
    images = [tifffile.imread(path) for path in sorted((folder_of("diadem") / "images").iterdir())]
    ours(images[0], (1, 1, 3.03))
    print(f"A diadem stack: {np.mean([seconds(ours, x, (1, 1, 3.03)) for x in images]):.2f} s")


def memory():
    """The peak of the whole command's process (Linux)."""
    with TemporaryDirectory() as folder:
        rng, mammogram = np.random.default_rng(0), Path(folder, "mammogram.tif")
        ducts = ramiform.grow_tree(rng, order=5, radius=0.1)
        film = ramiform.render_xray(ducts, rng, size=4000).image.astype(np.uint16) * 16
        film = np.pad(film, [(0, 5000 - len(film)), (0, 4000 - film.shape[1])], mode="symmetric")
        tifffile.imwrite(mammogram, film + rng.integers(0, 16, film.shape, np.uint16))
        peak = int(subprocess.check_output([sys.executable, "-c", PEAK, folder, mammogram]))
        show("A 4,000 × 5,000 mammogram, GB", peak / 1e9, 1.5, at_most=True)

        images = need_data() / "images"
        small, large = (
            images / "fly_airways/masks/19_Tr9L.tif",
            images / "airways/reference/AIIB23_77.nii.gz",
        )
        command = [sys.executable, "-c", PEAK, folder, small, large]
        base, peak = map(int, subprocess.check_output(command).split())
    size = ramiform.read_image(large).pixels.nbytes
    show("A large mask's peak over its size", (peak - base) / size, 3, at_most=True)


PARTS = {part.__name__: part for part in (pictures, stacks, memory)}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
