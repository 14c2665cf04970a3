"""Which measures repeat between two observers' retinal masks, and five teams' airway masks.

    python -m benchmarks.agreement [FOLDER]

The masks are traced into FOLDER, or into a temporary one.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.timing import need_data
from ramiform import Cut, agree, open_source, trace_images
from ramiform.cli.console import print_table

SHOWN = (
    *("total_length", "n_tips", "strahler", "mean_radius", "total_volume", "mean_tortuosity"),
    *("mean_curvature", "mean_fork_angle", "fractal_dimension", "hull_area", "sholl_mean"),
    *("max_narrowing", "n_abrupt_ends"),
)
# A radius that leaves the larger vessels, and a tenth of the width of the image, fixed beforehand.
CUTS = {"drive": (1.5, 60), "chase": (3, 100), "airways": (1.5, 30)}


def retinas(name: str, folder: Path, *, roots: bool) -> list:
    """Trace both observers' masks, from the same given roots or from guessed ones."""
    source = need_data() / "images" / "raw" / name
    sheet, cohorts = pl.read_csv(source / "sheet.csv", infer_schema=False), []
    for observer in ("truth", "second"):
        out = folder / f"{name}-{observer}-{'given' if roots else 'guessed'}"
        out.mkdir(parents=True, exist_ok=True)
        stems = sheet["file"].str.extract(r"([^/]+)\.\w+$")
        masks = pl.DataFrame({"file": [str(source / observer / f"{s}.png") for s in stems]})
        if roots:
            masks = masks.with_columns(root_x=sheet["true_root_x"], root_y=sheet["true_root_y"])
        masks.write_csv(out / "masks.csv")
        cohorts.append(open_source(trace_images(out / "masks.csv", out / "trees").sheet))
    return cohorts


def main(folder: Path) -> None:
    airways = trace_images(need_data() / "images/airways/repeats.csv", folder / "airways").sheet
    runs = {
        "drive, given roots": (retinas("drive", folder, roots=True), {}),
        "drive, guessed roots": (retinas("drive", folder, roots=False), {}),
        "chase, guessed roots": (retinas("chase", folder, roots=False), {}),
        "airways": ([open_source(airways)], {"rater": "team", "case": "scan"}),
    }
    for title, (sources, columns) in runs.items():
        radius, length = CUTS[title.partition(",")[0]]
        cuts = {
            "whole": None,
            f"radius={radius}": Cut(min_radius=radius),
            f"length={length}": Cut(min_length=length),
            "generation=5": Cut(max_generation=5),
        }
        results = [agree(*sources, cut=cut, **columns) for cut in cuts.values()]
        iccs = [dict(result.measures.select("measure", "icc").iter_rows()) for result in results]
        rows = [[m, *(f"{icc[m]:.2f}" if m in icc else "–" for icc in iccs)] for m in SHOWN]
        rows.append(["repeat", *(f"{len(r.repeatable)}/{r.measures.height}" for r in results)])
        lengths = [r.measures.filter(measure="total_length").row(0, named=True) for r in results]
        rows.append(["length's CV", *(f"{x['within_case_sd'] / x['mean']:.1%}" for x in lengths)])
        for share in ("matched_share", "first_covered"):
            rows.append([share, *(f"{r.cases[share].median():.2f}" for r in results)])
        print_table([title, *cuts], rows)
        print(flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary))
