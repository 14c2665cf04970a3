"""MkDocs hooks that put the files at the top of the repository into the site."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

TOP = Path(__file__).parents[1]
NAMES_IN_SITE = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
    "CITATION.cff": "CITATION.cff",
    "LICENSE": "LICENSE.txt",
}
LINK_TO_TOP = re.compile(rf"\]\((?:\.\./)?({'|'.join(map(re.escape, NAMES_IN_SITE))})")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name, name_in_site in NAMES_IN_SITE.items():
        text = (TOP / name).read_text("utf-8").replace("](docs/", "](")
        files.append(File.generated(config, name_in_site, content=text))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    """Links are written to work in the repository, so point them at the site's copies."""
    return LINK_TO_TOP.sub(lambda link: f"]({NAMES_IN_SITE[link[1]]}", markdown)
