"""The folder of a study's results."""

from pathlib import Path

from ramiform.files import OutputFolder

REPORT, RESULTS, PREDICTIONS = MAIN_FILES = "report.html", "results.json", "predictions.csv"


def study_folder(out: str | Path, *, overwrite: bool = False) -> OutputFolder:
    """Return the output through which a study is written."""
    return OutputFolder(Path(out), "study", overwrite=overwrite)
