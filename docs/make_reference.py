"""Write ``reference.md`` from the docstrings of the public names: python docs/make_reference.py"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ramiform

PAGE = Path(__file__).with_name("reference.md")
# Each topic's modules. A name belongs to the longest of these that begins its own module.
TOPICS = {
    "Trees and cohorts": ("tree", "sources", "workflows.sources", "workflows.check"),
    "Files and other libraries": ("formats", "sources.read", "workflows.convert"),
    "Images and tracing": ("images", "trace", "workflows.trace"),
    "The paper's method": ("describe.paper", "describe.cosine", "workflows.encode"),
    "Measures": ("describe.measures", "workflows.measure", "workflows.agree"),
    "Estimators and models": ("describe", "classify", "workflows.models"),
    "Studies": ("evaluate", "report", "workflows.study"),
    "Search and libraries": ("search", "library", "workflows.search", "workflows.library"),
    "Comparing trees": ("compare", "report.compare", "workflows.compare"),
    "Simulation": ("simulate", "workflows.simulate", "workflows.demo"),
    "Running, and errors": ("",),
}
SECTION = re.compile(r"^(\w+)\n-{3,}\n", re.MULTILINE)


def reference() -> str:
    """Return the page."""
    topics: dict[str, list[str]] = {topic: [] for topic in TOPICS}
    for name in sorted(ramiform.__all__, key=str.casefold):
        topics[_topic(getattr(ramiform, name))].append(name)
    blocks = [
        "# Python reference",
        "`python docs/make_reference.py` makes this from the docstrings.",
        "\n".join(
            ["| Topic | Names |", "|---|---|"]
            + [f"| {topic} | {', '.join(map(_link, names))} |" for topic, names in topics.items()]
        ),
    ]
    for topic, names in topics.items():
        blocks.append(f"## {topic}")
        for name in names:
            blocks += _entry(name, getattr(ramiform, name))
    return "\n\n".join(blocks) + "\n"


def members(kind: type) -> Iterator[str]:
    """Yield the names of the public methods and properties that Ramiform gives a class."""
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        # A property, a cached one and a class method each keep their function differently.
        holders = (getattr(member, own, None) for own in ("fget", "func", "__func__"))
        function = inspect.unwrap(next(filter(None, holders), member))
        is_ours = inspect.isfunction(function) and function.__module__.startswith("ramiform.")
        if is_ours and not name.startswith("_"):
            yield name


def _topic(public: Any) -> str:
    module = public.__module__.removeprefix("ramiform.")
    starts = {start: topic for topic, own in TOPICS.items() for start in own}
    return starts[max(filter(module.startswith, starts), key=len)]


def _link(name: str) -> str:
    return f"[`{name}`](#{name})"


def _entry(name: str, public: Any) -> list[str]:
    text = inspect.getdoc(public) or ""
    blocks = [f'### <a id="{name}"></a>`{name}`']
    if not inspect.isclass(public) or "Parameters\n" in text:
        blocks.append(f"`{name}{_signature(public)}`")
    introduction, *sections = SECTION.split(text)
    blocks.append(_inline(introduction.strip()))
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        blocks.append(_section(title, body.strip("\n")))
    if inspect.isclass(public):
        lines = [_member(public, own) for own in members(public)]
        blocks += ["\n".join(["| Member | Does |", "|---|---|", *lines])] if lines else []
    return blocks


def _section(title: str, body: str) -> str:
    if title == "Examples":
        return f"```pycon\n{body}\n```"
    items = re.findall(r"^(\S.*)\n?((?: +.*\n?)*)", body, re.MULTILINE)
    if title == "Returns":
        return "Returns " + " ".join(f"`{kind}`: {_cell(text)}" for kind, text in items)
    if title not in ("Parameters", "Attributes"):
        return _inline(body)
    rows = [f"| `{names}` | {_cell(text)} |" for names, text in items]
    return "\n".join([f"| {title.removesuffix('s')} | Meaning |", "|---|---|", *rows])


def _member(kind: type, name: str) -> str:
    bound = getattr(kind, name)
    call = _signature(bound) if callable(bound) else ""
    summary = (inspect.getdoc(bound) or "").partition("\n\n")[0]
    return f"| `{name}{call}` | {_cell(summary)} |"


def _signature(function: Any) -> str:
    """Return the parameters with their defaults. The types are left to editors and ``help``."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self"
    ]
    return str(inspect.Signature(parameters))


def _inline(text: str) -> str:
    return re.sub(r":\w+:`(?:ramiform\.)?", "`", text).replace("``", "`")


def _cell(text: str) -> str:
    return _inline(" ".join(text.split())).replace("|", r"\|")


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
