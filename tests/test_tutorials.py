"""Run the code in the tutorials and the API page, as a reader would.

Each ``sh`` and ``python`` block runs in order, in one empty folder. No shell is used, so the
commands hold on every system. Comments after a block say what to expect:
``<!-- prints: some text -->``, ``<!-- status: 1 -->`` and ``<!-- writes: a.csv with text -->``.
"""

import ast
import json
import os
import re
import shlex
from pathlib import Path

import pytest
from matplotlib import pyplot

DOCS = Path(__file__).parents[1] / "docs"
PAGES = [*sorted(DOCS.glob("tutorials/*.md")), DOCS / "api.md"]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```\n((?:\s*<!-- .*? -->)*)", re.M | re.S)


def arguments_of(line):
    unquoted = re.sub(r'"[^"]*"', "", line)
    assert not set(unquoted) & set("'<>|&;*$#\\"), f"not the same in every shell: {line}"
    program, *arguments = shlex.split(line)
    assert program == "ramiform"
    return arguments


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_on_a_page_does_what_it_says(page, tmp_path, monkeypatch, capsys, run):
    monkeypatch.chdir(tmp_path)
    names, checked = {}, 0
    for language, code, comments in BLOCK.findall(page.read_text("utf-8")):
        expected = re.findall(r"<!-- (prints|status|writes): (.*?) -->", comments, re.S)
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            status, output = 0, capsys.readouterr().out
        else:
            results = [run(*arguments_of(line)) for line in code.splitlines()]
            status = max(result.status for result in results)
            output = "".join(result.out + result.err for result in results).replace(os.sep, "/")
        assert status == int(dict(expected).get("status", 0)), code + output
        assert "Traceback" not in output
        for text in (text for kind, text in expected if kind == "prints"):
            assert text in output, code
            checked += 1
        for file, _, text in (e.partition(" with ") for kind, e in expected if kind == "writes"):
            assert text in Path(file).read_text("utf-8"), code
    assert checked


def test_the_notebook_runs_and_shows_its_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    pyplot.close("all")
    names, n_tables = {}, 0
    for cell in json.loads((DOCS / "tutorials" / "tour.ipynb").read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            code = ast.parse("".join(cell["source"]))
            last = code.body.pop().value if isinstance(code.body[-1], ast.Expr) else None
            exec(compile(code, cell["id"], "exec"), names)
            shown = last and eval(compile(ast.Expression(last), cell["id"], "eval"), names)
            if hasattr(shown, "_repr_html_"):
                n_tables += "<table" in shown._repr_html_()
    assert (n_tables, len(pyplot.get_fignums())) == (6, 3)
    pyplot.close("all")
