"""The book: the README, lessons, exercises and manual as a static site.

`python3 bootstrap.py book` builds it, with the repository as Sphinx's source folder so that the
same relative links work in the book, in JupyterLab and in a clone.
"""

import shutil
from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

from sphinx.application import Sphinx
from sphinx.util import logging

ROOT = Path(__file__).resolve().parents[1]
PARTS = {"Lessons": "notebooks/*.ipynb", "Exercises": "exercises/*.ipynb", "Manual": "docs/*.md"}

project = html_title = "GPU optimisation"
author = "the course's contributors"
copyright = "2027, MIT licence"
language = "en"

root_doc = "README"
include_patterns = ["README.md", *PARTS.values()]
exclude_patterns = [".*", "build", "my-course", "solutions"]

extensions = ["myst_nb"]
nb_execution_mode = "off"
nb_merge_streams = True
myst_enable_extensions = ["amsmath", "dollarmath"]
myst_heading_anchors = 4
highlight_language = "none"

html_theme = "sphinx_book_theme"
html_theme_options = {"home_page_in_toc": True, "show_toc_level": 2, "navbar_persistent": []}


def add_contents(app: Sphinx, name: str, source: list[str]) -> None:
    """List every page under the README, so that a new file needs no entry anywhere."""
    if name != root_doc:
        return
    for caption, pattern in PARTS.items():
        paths = sorted(ROOT.glob(pattern), key=lambda path: (path.stem != "index", path.name))
        pages = "\n".join(path.relative_to(ROOT).with_suffix("").as_posix() for path in paths)
        source[0] += f"\n```{{toctree}}\n:caption: {caption}\n:hidden:\n\n{pages}\n```\n"


class Page(HTMLParser):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.links: set[str] = set()
        self.anchors = {""}
        if path.suffix == ".html":
            self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.links.update(value for name, value in attrs if value and name in ("href", "src"))
        self.anchors.update(value for name, value in attrs if value and name == "id")


def finish(app: Sphinx, error: Exception | None) -> None:
    """Add the front page, and check the links that Sphinx doesn't: those written as HTML."""
    if error:
        return
    site = Path(app.outdir)
    shutil.copyfile(site / f"{root_doc}.html", site / "index.html")
    read = cache(Page)
    for name in sorted(app.env.found_docs):
        page = (site / f"{name}.html").resolve()
        for link in sorted(read(page).links):
            url = urlsplit(link)
            if url.scheme or url.netloc:
                continue
            target = (page.parent / unquote(url.path)).resolve() if url.path else page
            if not target.is_file() or unquote(url.fragment) not in read(target).anchors:
                logging.getLogger(__name__).warning("broken link: %s", link, location=name)


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_contents)
    app.connect("build-finished", finish)
