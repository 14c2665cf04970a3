"""Draw the tutorials' pictures from the tutorials' own data: python docs/make_pictures.py"""

from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure

import ramiform

IMAGES = Path(__file__).absolute().with_name("images")


def tracings(name: str, n_trees: int, subjects: int, save_as: str, suffix: str) -> None:
    """Draw the first three images of a simulated cohort, each above its automatic tracing."""
    sheet = ramiform.simulate_trees(name, n_trees, subjects=subjects, save_as=save_as)
    heading_and_three_rows = sheet.read_text("utf-8").splitlines()[:4]
    sheet.write_text("\n".join(heading_and_three_rows), "utf-8")
    ramiform.trace_images(sheet, f"{name}-traced")

    figure = Figure(figsize=(9, 6), layout="constrained")
    for number, (above, below) in enumerate(figure.subplots(2, 3).T, 1):
        stem = f"simulated_{number:02}"
        image = ramiform.read_image(f"{name}/{stem}{suffix}")
        pixel = image.grid.spacing[0]
        height, width = image.shape
        edges = [pixel * edge for edge in (-0.5, width - 0.5, height - 0.5, -0.5)]
        tree = ramiform.read_tree(f"{name}-traced/{stem}.swc")
        ramiform.plot_tree(tree, below, colors="darkorange")
        for axes in (above, below):
            axes.imshow(image.pixels, cmap="gray", extent=edges)
            axes.set(xlim=edges[:2], ylim=edges[2:])
            axes.set_axis_off()
        above.set_title(stem + suffix)
    figure.savefig(IMAGES / f"{name}.jpg", dpi=110, pil_kwargs={"quality": 88})


def search_hits(name: str) -> None:
    """Draw a query beside the three trees that are nearest to it."""
    sheet = ramiform.simulate_trees("cells", 60, subjects=30)
    query = "cells/simulated_03.swc"
    (result,) = ramiform.search_trees(query, sheet, k=3, where=["age>=40", "label=findings"])
    titles = {query: "The query, simulated_03.swc"}
    for hit in result.hits:
        titles[f"cells/{hit.case.file}"] = f"{hit.case.file}, score {hit.score:.2f}"

    figure = Figure(figsize=(10, 2.8), layout="constrained")
    for axes, (file, title) in zip(figure.subplots(1, 4), titles.items(), strict=True):
        colour = "darkorange" if file == query else "teal"
        ramiform.plot_tree(ramiform.read_tree(file), axes, colors=colour)
        axes.set_title(title, fontsize=10)
        axes.set_anchor("N")
        axes.set_axis_off()
    figure.savefig(IMAGES / f"{name}.png", dpi=110)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, chdir(scratch):
        search_hits("neuroscience")
        tracings("vascular", 20, 12, "mask", ".png")
        tracings("radiology", 24, 14, "dicom", ".dcm")
