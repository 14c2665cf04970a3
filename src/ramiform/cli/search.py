"""The command ``search``."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from ramiform.cli import options
from ramiform.cli.console import finish, print_json, print_line, print_table, running
from ramiform.cli.options import reads

if TYPE_CHECKING:
    from ramiform.search.results import Results

Queries = Annotated[
    list[str], Argument(metavar="QUERY...", help="Tree files or images, or sources of them.")
]
Count = Annotated[int, Option("-k", min=1, metavar="K", help="The most hits for each tree.")]
Method = Annotated[
    str | None,
    Option(
        "--method",
        metavar="M",
        help="shape, topology, auto, prufer, prufer-position, dfse, dfse-position, rmatrix or "
        "size. [default: shape, or topology where there are no coordinates]",
    ),
]
Where = Annotated[
    list[str] | None,
    Option(
        metavar="CONDITION", help="Only trees that meet it, as 'sex=f' or 'age>=40'. Repeatable."
    ),
]
OtherSubjects = Annotated[
    bool, Option("--other-subjects", help="Pass over the trees of the query's subject.")
]
Exact = Annotated[
    bool, Option("--exact", help="Score every tree's branch words, even in a large library.")
]


def register(app: Typer) -> None:
    app.command()(search)


@reads("queries", "source")
def search(
    queries: Queries,
    source: Annotated[str, Option("--in", metavar="SOURCE", help=options.SOURCE_HELP)],
    k: Count = 10,
    method: Method = None,
    where: Where = None,
    other_subjects: OtherSubjects = False,
    exact: Exact = False,
    label: options.Label = None,
    subject: options.Subject = None,
    compartment: options.Compartment = None,
    cut: options.CutRules = None,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Find the trees most like each query.

    A score is at most 1. The query's own file is never a hit.
    """
    from ramiform.tree.cuts import Cut
    from ramiform.workflows.search import search_trees

    with running(jobs) as runner:
        results = search_trees(
            queries, source, k, method=method, where=where or (), other_subjects=other_subjects,
            exact=exact, label=label, subject=subject, cut=Cut.parse(compartment, cut),
            runner=runner,
        )  # fmt: skip
    show(results, json)


def show(results: "Results", json: bool) -> None:
    """Print each query's hits, then the notes and the log."""
    for number, result in enumerate(results):
        if json:
            print_json(result.to_dict())
            continue
        if number:
            print_line("")
        print_line(f"{result.query.name} ({result.method})")
        roles = [r for r in ("label", "subject") if any(getattr(h.case, r) for h in result.hits)]
        rows = [
            [rank, f"{hit.score:.4f}", hit.case.name, *(getattr(hit.case, r) or "" for r in roles)]
            for rank, hit in enumerate(result.hits, 1)
        ]
        if rows:
            print_table(["rank", "score", "file", *roles], rows)
        else:
            print_line("No hits.")
    finish(results.log, results.notes)
