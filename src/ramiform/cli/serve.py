"""The command that opens the workbench."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ramiform.cli import console
from ramiform.cli.options import Jobs


def serve(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="A folder of images or trees.")],
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="The port; 0 takes a free one.")
    ] = 0,
    browser: Annotated[bool, Option(help="Open the page in the usual browser.")] = True,
    jobs: Jobs = None,
) -> None:
    """Trace, correct, search and study in the browser.

    The page is served to this computer alone. Edits are saved in FOLDER/ramiform-results as they
    are made, and your own files are never changed.
    """
    from ramiform.runner import Runner
    from ramiform.workbench.server import serve

    def ready(url: str) -> None:
        console.warn(
            "The workbench is open at the address below. Keep it private. Ctrl+C stops it."
        )
        console.print_line(url)
        sys.stdout.flush()

    with suppress(KeyboardInterrupt):
        serve(folder, port=port, browser=browser, runner=Runner(jobs), ready=ready)


def register(app: Typer) -> None:
    app.command()(serve)
