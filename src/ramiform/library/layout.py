"""Where a library keeps what. This module is cheap to import."""

from os import PathLike
from pathlib import Path

CATALOGUE = "catalogue.sqlite"
LOCK = "writer.lock"
SEGMENTS = "segments"
SUFFIX = ".segment"


def segment_files(folder: Path) -> list[Path]:
    """Return the segments in a library's folder, whether or not the catalogue lists them."""
    return sorted((folder / SEGMENTS).glob(f"*{SUFFIX}"))


def is_library(path: str | PathLike[str]) -> bool:
    """Say whether ``path`` is a library's folder, even that of a damaged one."""
    folder = Path(path)
    return folder.is_dir() and ((folder / CATALOGUE).is_file() or bool(segment_files(folder)))
