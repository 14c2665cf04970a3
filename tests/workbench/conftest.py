import json
import time
from contextlib import ExitStack

import httpx
import numpy as np
import pytest

from tests.workbench import driving


class Api:
    """A client of a real server on the loopback address, which sends what the page would."""

    def __init__(self, server):
        self.server = server
        origin = server.url.rsplit("/", 2)[0]
        self.http = httpx.Client(
            base_url=server.url + "api/", headers={"origin": origin}, timeout=120, trust_env=False
        )

    def cases(self):
        """Return the rows by name, once every file has been read."""
        self.server.bench.read_all()
        cohort = self.http.get("state", params={"scan": True}).json()["cohort"]
        rows = [dict(zip(cohort["fields"], row, strict=True)) for row in cohort["rows"]]
        return {row["name"]: row for row in rows}

    def open(self, name):
        return unpacked(self.http.get(f"cases/{self.cases()[name]['id']}"))

    def try_edit(self, case, tool, **values):
        edit = {"revision": case["revision"], "tool": tool, **values}
        return self.http.post(f"cases/{case['id']}/edit", json=edit)

    def edit(self, case, tool, **values):
        return unpacked(self.try_edit(case, tool, **values))

    def type(self, name, was=None, **values):
        case = self.cases()[name]["id"]
        return self.http.post("labels", json={"values": {case: values}, "was": {case: was or {}}})

    def column(self, field):
        return [row[field] for row in self.cases().values()]

    def step(self, way="undo"):
        number = self.http.get("state").json()["cohort"]["history"][way]["number"]
        return self.http.post("labels/step", json={"number": number, "redo": way == "redo"})

    def sheet(self, content, name="s.csv", **options):
        return self.http.put("sheet", params={"name": name, **options}, content=content).json()

    def job(self, kind, **options):
        assert self.http.post(f"jobs/{kind}", json=options).status_code == 200
        return self.finished()

    def finished(self):
        while (job := self.http.get("state").json()["job"])["state"] == "running":
            time.sleep(0.02)
        return job


def unpacked(reply):
    assert reply.status_code == 200, reply.text
    data = reply.content
    offset = 4 + int.from_bytes(data[:4], "little")
    values = json.loads(data[4:offset])
    for name, dtype, length in values.pop("arrays"):
        values[name] = np.frombuffer(data, dtype, length, offset)
        offset += -(-values[name].nbytes // 4) * 4
    return values


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "study").mkdir()
    return tmp_path / "study"


@pytest.fixture
def start(folder):
    """Start a server on the folder, stopping the one before, and return its client."""
    with ExitStack() as running:

        def start_server(**options):
            running.close()
            api = Api(running.enter_context(driving.serving(folder, **options)))
            running.callback(api.http.close)
            return api

        yield start_server


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("playwright")
    if driving.find_chromium() is None:
        pytest.skip("no Chromium on PATH; install it, or set RAMIFORM_CHROMIUM to it")
    with driving.chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """A tab that must end with no script error, and no request to anywhere but the workbench."""
    context = browser.new_context(viewport={"width": 1280, "height": 720})
    context.set_default_timeout(driving.PATIENCE)
    errors, requests = [], []
    context.on("weberror", lambda error: errors.append(error.error.stack))
    context.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    context.on("request", lambda request: requests.append(request.url))
    yield context.new_page()
    context.close()
    assert not errors
    assert all(url.startswith(("http://127.0.0.1:", "data:")) for url in requests)
