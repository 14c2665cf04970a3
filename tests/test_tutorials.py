"""Run the code in the tutorials and the API page, as a reader would.

Each ``sh`` and ``python`` block runs in order, in one empty folder. Comments after a block say
what to expect: ``<!-- prints: some text -->`` and ``<!-- status: 1 -->``.
"""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

DOCS = Path(__file__).parents[1] / "docs"
PAGES = [*sorted(DOCS.glob("tutorials/*.md")), DOCS / "api.md"]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```\n((?:\s*<!-- .*? -->)*)", re.M | re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_on_a_page_does_what_it_says(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names, checked = {}, 0
    for language, code, comments in BLOCK.findall(page.read_text("utf-8")):
        expected = re.findall(r"<!-- (prints|status): (.*?) -->", comments, re.S)
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            status, output = 0, capsys.readouterr().out
        else:
            done = subprocess.run(["bash", "-ec", code], capture_output=True, encoding="utf-8")
            status, output = done.returncode, done.stdout + done.stderr
        assert status == int(dict(expected).get("status", 0)), code + output
        assert "Traceback" not in output
        for text in (text for kind, text in expected if kind == "prints"):
            assert text in output, code
            checked += 1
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
