"""Assemble the commands, and turn errors that users can act on into messages."""

import gc
import os
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated

import typer

from ramiform import __version__
from ramiform.cli.console import showing_log
from ramiform.errors import RamiformError, UsageError

# Each module has ``register(app)``, and imports heavy libraries only inside its commands.
MODULES = (
    "study",
    "agree",
    "trees",
    "search",
    "models",
    "measures",
    "images",
    "library",
    "files",
    "serve",
)

# Plain help: Rich alone takes longer to import than the rest of `--help`.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"ramiform {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Take branching anatomy from image to rooted tree, then search and classify the trees.

    Start with `ramiform demo`. A research tool, not a medical device.
    """


for module in MODULES:
    import_module(f"ramiform.cli.{module}").register(app)


def main() -> None:
    """Run the command."""
    try:
        with showing_log():
            app(prog_name="ramiform")
    except (RamiformError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)


def script() -> None:
    """Run the command as a process of its own."""
    # Redirected output would otherwise be in Windows' code page, which lacks most letters.
    encoding = None if os.environ.get("PYTHONIOENCODING") else "utf-8"
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    # Collecting cycles during imports, and again on the way out, is a fifth of a short command.
    gc.set_threshold(50_000)
    try:
        main()
    finally:
        gc.freeze()
