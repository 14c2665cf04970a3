"""The folder of a study's results, and which files in it an earlier study wrote."""

import json
from pathlib import Path

from ramiform.files import OutputFolder, csv_headings
from ramiform.report.page import page_title

REPORT, RESULTS, PREDICTIONS = MAIN_FILES = "report.html", "results.json", "predictions.csv"
WRITING_SECONDS = 60  # a file that is so much newer than results.json has been edited


def study_folder(out: str | Path, *, overwrite: bool = False) -> OutputFolder:
    """Return the output through which a study is written."""
    return OutputFolder(Path(out), "study", overwrite=overwrite, recognise=_earlier_files)


def _earlier_files(folder: Path) -> list[str]:
    names = []
    if (folder / REPORT).is_file() and page_title(folder / REPORT).startswith("Study of "):
        names.append(REPORT)
    headings = csv_headings(folder / PREDICTIONS) if (folder / PREDICTIONS).is_file() else []
    usual = ["file", "method", "repeat", "fold", "label", "predicted"]
    if headings in (usual, [*usual, "tree"]):
        names.append(PREDICTIONS)
    try:
        results = json.loads((folder / RESULTS).read_bytes())
        if "ramiform" in results["versions"]:
            names += [RESULTS, *map(str, results["files"])]
    except (OSError, ValueError, LookupError, TypeError):
        return names
    finished = (folder / RESULTS).stat().st_mtime + WRITING_SECONDS
    files = (name for name in names if (folder / name).is_file())
    return [name for name in files if (folder / name).stat().st_mtime <= finished]
