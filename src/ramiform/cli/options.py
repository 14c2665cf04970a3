"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

SOURCE_HELP = "A tree file, an image, a folder, an archive, a sheet or a library."

Source = Annotated[str, Argument(metavar="SOURCE", help=SOURCE_HELP)]
Sources = Annotated[list[str], Argument(metavar="SOURCE...", help=SOURCE_HELP)]
OutDir = Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder for the results.")]
Overwrite = Annotated[
    bool,
    Option(
        "--overwrite",
        "--force",
        help="Also replace files that this command did not write, but never an input.",
    ),
]
Label = Annotated[
    str | None,
    Option(
        metavar="COLUMN",
        help="The sheet's column of classes. COLUMN:exact takes each cell as it is typed, and "
        "COLUMN:A,B lists the classes.",
    ),
]
Subject = Annotated[
    str | None,
    Option(
        metavar="COLUMN",
        help="The sheet's column of subjects; 'none' for independent trees. COLUMN:exact takes "
        "each id as it is typed.",
    ),
]
Compartment = Annotated[
    str | None,
    Option(metavar="axon|dendrites|basal|apical", help="Use only this part of each neuron."),
]
CutRules = Annotated[
    list[str] | None,
    Option(
        "--cut",
        metavar="RULE",
        help="Cut all trees alike: radius=R, length=L (of side branches) or generation=G.",
    ),
]
IncludeDoubtful = Annotated[
    bool, Option("--include-doubtful", help="Also use tracings that are probably wrong.")
]
Json = Annotated[bool, Option("--json", help="Print JSON lines.")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, metavar="N", help="The seed of random choices.")]
Jobs = Annotated[
    int | None, Option("--jobs", "-j", min=1, metavar="N", help="Threads. [default: all cores]")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]
OriginalsFlag = Annotated[
    bool,
    Option("--originals", help="Read the files alone, without what was done in the workbench."),
]

Command = Callable[..., None]


def reads(*sources: str) -> Callable[[Command], Command]:
    """Give a command ``--originals``, which applies to its parameters of these names."""

    def with_option(command: Command) -> Command:
        @wraps(command)
        def run(*, originals: bool = False, **given: Any) -> None:
            if originals:
                given |= {name: _as_originals(given[name]) for name in sources}
            command(**given)

        own = inspect.signature(command)
        flag = inspect.Parameter(
            "originals", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=OriginalsFlag
        )
        run.__signature__ = own.replace(parameters=[*own.parameters.values(), flag])  # type: ignore[attr-defined]
        return run

    return with_option


def _as_originals(paths: Any) -> Any:
    from ramiform.sources.amendments import Originals

    if isinstance(paths, list):
        return list(map(Originals, paths))
    return None if paths is None else Originals(paths)
