"""The page on which a batch of tracings is checked, least certain first."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ramiform.errors import InputError
from ramiform.report.overlay import DOUBTFUL, MARKS, NUMBERED, ROOT
from ramiform.report.page import render

EMBEDDED_BYTES = 30 * 2**20  # later pictures are linked, so that a large batch's page still opens


def review_page(
    cases: Sequence[tuple[Mapping[str, Any], Path]],
    refused: Sequence[InputError],
    notes: Sequence[str],
) -> str:
    """Return the HTML. Each case's picture lies in a subfolder of the page's folder."""
    pairs = sorted(
        cases,
        key=lambda pair: (pair[0]["status"] != "doubtful", pair[0]["confidence"], pair[0]["file"]),
    )
    shown, room = [], EMBEDDED_BYTES
    for case, picture in pairs:
        source = link = quote(f"{picture.parent.name}/{picture.name}")
        if room > 0:
            data = picture.read_bytes()
            source, room = f"data:image/jpeg;base64,{b64encode(data).decode()}", room - len(data)
        unsure = [one for one in case["decisions"] if one["confidence"] < DOUBTFUL]
        shown.append({**case, "picture": source, "link": link, "unsure": unsure})
    return render(
        "review.html",
        cases=shown,
        refused=refused,
        notes=notes,
        marks=MARKS,
        root=ROOT,
        numbered=NUMBERED,
    )
