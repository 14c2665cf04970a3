"""The commands under ``library``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from ramiform.cli import options
from ramiform.cli.console import finish, print_json, print_line, running, warn
from ramiform.cli.options import reads
from ramiform.cli.search import Count, Exact, Method, OtherSubjects, Queries, Where, show

if TYPE_CHECKING:
    from ramiform.workflows.library import Change

Folder = Annotated[Path, Argument(metavar="LIB", help="The library's folder.")]
Words = Annotated[
    list[str] | None,
    Option(
        metavar="M",
        help="Store branch words for these methods from now on: shape, topology, auto or none. "
        "Repeatable. [default: that of search]",
    ),
]
COUNTS = ("added", "replaced", "unchanged", "removed", "refused")


def register(app: Typer) -> None:
    group = Typer(no_args_is_help=True, rich_markup_mode=None)
    for command in (add, remove, info, update, check, isomorphic, duplicates, graph):
        group.command()(command)
    app.add_typer(group, name="library", help="Keep a stored, searchable collection of trees.")


@reads("sources")
def add(
    library: Folder,
    sources: options.Sources,
    label: options.Label = None,
    subject: options.Subject = None,
    words: Words = None,
    compartment: options.Compartment = None,
    cut: options.CutRules = None,
    json: options.Json = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Add trees, making the library if need be.

    Unchanged files are skipped and changed ones replaced, so an add that was stopped can simply
    be run again.
    """
    from ramiform.tree.cuts import Cut
    from ramiform.workflows.library import Library

    with running(jobs, scheduler) as runner:
        change = Library(library, runner=runner).add(
            sources, label=label, subject=subject, words=words, cut=Cut.parse(compartment, cut)
        )
    _show_change(change, json)


def remove(
    library: Folder,
    files: Annotated[
        list[str] | None,
        Argument(metavar="FILE...", help="Files, or folders, archives and sheets of them."),
    ] = None,
    where: Where = None,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Erase trees from the library. The files themselves are not touched."""
    from ramiform.workflows.library import Library

    with running(jobs) as runner:
        change = Library(library, runner=runner).remove(files or (), where=where or ())
    _show_change(change, json)


def info(library: Folder, json: options.Json = False) -> None:
    """Say what the library holds."""
    from ramiform.workflows.library import Library

    facts = Library(library).info()
    if json:
        print_json(facts)
        return
    for name, value in facts.items():
        text = ", ".join(value) or "none" if isinstance(value, list) else f"{value:,}"
        print_line(f"{name.removeprefix('n_'):9} {text}")


def update(
    library: Folder,
    words: Words = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Bring stored branch words up to date, and free space."""
    from ramiform.workflows.library import Library

    with running(jobs, scheduler) as runner:
        change = Library(library, runner=runner).update(words=words)
    _show_change(change, False)


def check(
    library: Folder,
    repair: Annotated[
        bool, Option("--repair", help="Keep every intact file, and list those to add again.")
    ] = False,
) -> None:
    """Check every byte, and name any damage."""
    from ramiform.workflows.library import Library

    with running() as runner:
        found = Library(library, runner=runner).check(repair=repair)
    for fault in found.faults:
        warn(f"{fault.file}: {fault.cause}." if repair else str(fault))
    for file in found.lost:
        warn(f"Lost {file}. Add it again.")
    if found.lost or (found.faults and not repair):
        raise Exit(1)
    print_line("Repaired, with no tree lost." if found.faults else "The library is intact.")


@reads("queries")
def isomorphic(
    library: Folder,
    queries: Queries,
    k: Count = 100,
    where: Where = None,
    json: options.Json = False,
) -> None:
    """Find the trees that branch exactly as a query does."""
    from ramiform.workflows.search import find_isomorphic

    with running() as runner:
        results = find_isomorphic(queries, library, k, where=where or (), runner=runner)
    show(results, json)


def duplicates(
    library: Folder,
    threshold: Annotated[
        float, Option(metavar="SCORE", help="The lowest score of a near-duplicate.")
    ] = 0.98,
    k: Count = 10,
    method: Method = None,
    where: Where = None,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """List the trees that have near-duplicates."""
    from ramiform.workflows.search import find_duplicates

    with running(jobs) as runner:
        results = find_duplicates(
            library, threshold, k=k, method=method, where=where or (), runner=runner
        )
    if not len(results) and not json:
        print_line("No near-duplicates.")
    show(results, json)


def graph(
    library: Folder,
    out: Annotated[Path, Option("--out", "-o", metavar="TABLE", help="The .csv file to write.")],
    k: Count = 10,
    method: Method = None,
    where: Where = None,
    other_subjects: OtherSubjects = False,
    exact: Exact = False,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
) -> None:
    """Write every tree's nearest neighbours to a table."""
    from ramiform.workflows.search import write_graph

    with running(jobs) as runner:
        results = write_graph(
            library, out, k, method=method, where=where or (), other_subjects=other_subjects,
            exact=exact, overwrite=overwrite, runner=runner,
        )  # fmt: skip
    print_line(f"Wrote {out}.")
    finish(results.log, results.notes)


def _show_change(change: "Change", json: bool) -> None:
    from ramiform.wording import counted

    counts = {name: getattr(change, name) for name in COUNTS}
    if json:
        print_json(counts | {"n_trees": change.n_trees})
    else:
        done = ", ".join(f"{counted(n, 'file')} {name}" for name, n in counts.items() if n)
        print_line(
            (f"{done}. " if done else "") + f"The library holds {counted(change.n_trees, 'tree')}."
        )
    finish(change.log, change.notes)
