"""Who may ask, what is served, and what is kept from view."""

import socket
from urllib.parse import urlsplit

import httpx
import numpy as np
import pytest
from PIL import Image

from tests.pictures import dicom, save_dicom
from tests.workbench.cases import ROOT, save_crossed, save_trees

SWC = b"1 1 0 0 0 1 -1\n2 3 1 0 0 1 1\n"


def test_only_this_runs_page_is_answered(start):
    old = urlsplit(start().server.url).path
    api = start()
    url, ticket = api.server.url, api.server.ticket_url
    base = f"http://{urlsplit(url).netloc}"
    assert api.server._socket.getsockname()[0] == "127.0.0.1"
    with httpx.Client(trust_env=False) as http:
        for path in ("/", "/api/state", "/static/main.js", old, "/é/", "//"):
            assert http.get(base + path).status_code == 403
        assert http.get(url, headers={"host": "other.invalid"}).status_code == 403
        for origin in ("http://other.invalid", "null", "http://127.0.0.1:1"):
            assert http.get(url, headers={"origin": origin}).status_code == 403
        assert http.post(url + "api/blind", json={"blind": True}).status_code == 403
        assert http.get(ticket, follow_redirects=True).url == url
        assert http.get(ticket).status_code == 403
        headers = http.get(url).headers
    assert "default-src 'none'" in headers["content-security-policy"]
    assert (headers["cache-control"], headers["referrer-policy"]) == ("no-store", "no-referrer")


def test_a_port_in_use_is_a_usage_error(folder, run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ended = run("serve", folder, "--no-browser", "--port", taken.getsockname()[1])
    assert ended.status == 2 and "Leave out --port" in ended.err


@pytest.mark.usefixtures("links")
def test_nothing_outside_the_folder_is_served(folder, start):
    outside = folder.parent / "outside"
    save_trees(outside, 1)
    (outside / "report.html").write_text("secret")
    (outside / "pixels").write_bytes(bytes(400))
    (folder / "link.swc").symlink_to(outside / "0.swc")
    (folder / "linked").symlink_to(outside)
    (folder / "v.raw").symlink_to(outside / "pixels")
    header = "NDims = 2\nDimSize = 20 20\nElementType = MET_UCHAR\nElementDataFile = v.raw\n"
    (folder / "v.mhd").write_text(header)
    (folder / "sheet.csv").write_text("file,label\n../outside/0.swc,a\n")
    (folder / "swapped.swc").write_bytes(SWC)
    api = start()
    rows = api.cases()
    assert set(rows) == {"link.swc", "v.mhd", "v.raw", "swapped.swc"}
    (folder / "swapped.swc").unlink()
    (folder / "swapped.swc").symlink_to(outside / "0.swc")
    for row in rows.values():
        for part in ("", "/tree", "/thumbnail", "/backdrop"):
            assert "outside the folder" in api.http.get(f"cases/{row['id']}{part}").text

    (folder / "ramiform-results" / "studies").mkdir()
    (folder / "ramiform-results" / "studies" / "s").symlink_to(outside)
    for path in (
        "studies/s/report.html",
        "studies/%2e%2e/report.html",
        "../static/%2e%2e/guard.py",
    ):
        assert api.http.get(path).status_code in (400, 404)
    assert api.http.put("files", params={"name": "linked/a.swc"}, content=SWC).status_code == 400
    assert not (outside / "a.swc").exists()


def test_uploads_stay_inside_replace_nothing_and_are_limited(folder, start):
    api = start(max_upload=2**20)

    def upload(name, content=SWC):
        return api.http.put("files", params={"name": name}, content=content)

    outside = ["../a.swc", "/a.swc", "a/../../a.swc", "..\\a.swc", "C:a.swc", "NUL.swc"]
    unusable = [".a.swc", "ramiform-results/a.swc", "a\0.swc", "a" * 300 + ".swc", ""]
    for name in (*outside, *unusable, "a.exe", "a.zip"):
        assert upload(name).status_code == 400, name
    for content in (bytes(2**20 + 1), iter([bytes(2**19)] * 3)):  # stated, and not stated
        assert "over the limit of 1 MB" in upload("big.png", content).text
    assert upload("x/a.swc").json() == {"name": "x/a.swc", "new": True}
    assert upload("x/a.swc").json() == {"name": "x/a.swc", "new": False}
    assert upload("x/a.swc", SWC + b"#").json() == {"name": "x/a (2).swc", "new": True}
    assert (folder / "x" / "a.swc").read_bytes() == SWC
    assert list(api.cases()) == ["x/a (2).swc", "x/a.swc"]
    assert not list(folder.rglob(".draft*"))


@pytest.mark.parametrize(
    "edit",
    [
        {"tool": "explode"},
        {"tool": "prune"},
        {"tool": "prune", "point": 0},
        {"tool": "prune", "point": -1},
        {"tool": "reroot", "point": 10**30},
        {"tool": "move", "point": 1},
        {"tool": "move", "point": 1, "at": [1e300, 0]},
        {"tool": "reattach", "point": 0, "onto": 3},
        {"tool": "snap", "at": [-5, 9]},
        {"tool": "snap", "at": [35, 100]},
        {"tool": "root", "at": [9999, 0]},
        {"tool": "flip", "at": ROOT},
        {"tool": "draw", "path": []},
        {"tool": "draw", "path": [[1e9, 0, 0]]},
        {"tool": "redo"},
    ],
)
def test_a_bad_edit_is_refused_and_changes_nothing(folder, start, edit):
    save_crossed(folder / "a.png")
    api = start()
    case = api.edit(api.open("a.png"), "root", at=ROOT)
    assert api.try_edit(case, **edit).status_code in (400, 422)
    assert api.open("a.png")["revision"] == case["revision"]


def everything_served(api):
    replies = [api.http.get(path) for path in ("state", "studies", "models")]
    for row in api.cases().values():
        for part in ("", "/tree", "/thumbnail", "/backdrop", "/nearest", "/prediction?model=m"):
            replies.append(api.http.get(f"cases/{row['id']}{part}"))
    return b"".join(reply.content + str(reply.headers).encode() for reply in replies).lower()


def test_blind_mode_keeps_names_and_labels_on_the_server(folder, start):
    save_trees(folder / "secret_a", 6)
    save_trees(folder / "secret_b", 6, seed=1)
    save_crossed(folder / "secret.png")
    (folder / "secret.swc").write_text("1 1 0 0 0 1 -1\n2 secret 0 0 0 1 1\n")
    (folder / "secret.mhd").write_text("NDims = 2\nElementDataFile = secret.raw\n")
    (folder / "secret.csv").write_text("file,subject,secret\nsecret.png,secret,1\n")
    api = start()
    seen = list(api.cases().values())
    assert b"secret" in everything_served(api)
    api.http.post("blind", json={"blind": True})

    api = start()  # it lasts
    assert b"secret" not in everything_served(api)
    hidden = [row["id"] for row in api.cases().values()]
    assert hidden == sorted(row["id"] for row in seen) != [row["id"] for row in seen]
    for job in ("study", "export", "train"):
        assert api.http.post(f"jobs/{job}", json={}).status_code == 423
    assert api.job("trace")["message"] == "Traced 1 image."


def test_no_identifier_leaves_a_dicom_file(folder, start):
    ducts = np.asarray(Image.open(save_crossed(folder.parent / "mask.png"))).astype(np.uint16)
    pixels = 8 * ducts + np.random.default_rng(0).integers(300, size=ducts.shape, dtype=np.uint16)
    about = {"PatientName": "Secret^Ann", "PatientID": "secret7", "BurnedInAnnotation": "YES"}
    save_dicom(folder / "a.dcm", dicom(pixels, **about))
    api = start()
    api.job("trace")
    assert api.job("export")["state"] == "done"
    written = [path.read_bytes() for path in folder.glob("*/**/*") if path.is_file()]
    assert b"secret" not in everything_served(api) + b"".join(written).lower()
    # Text may be burned into the pixels: they are not copied, nor shown in blind mode.
    (cached,) = folder.glob("*/.cache/*.png")
    assert not np.asarray(Image.open(cached))[:-32].any()  # a caption says why it is black
    case = api.open("a.dcm")
    assert pixels.tobytes() in api.http.get(f"cases/{case['id']}/backdrop").content
    api.http.post("blind", json={"blind": True})
    assert pixels.tobytes() not in api.http.get(f"cases/{case['id']}/backdrop").content
