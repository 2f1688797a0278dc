"""The Markdown pages: their links resolve, the files that they name exist, and the index lists them all."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
INDEX = ROOT / "docs/README.md"
DOCS = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *DOCS]
PACKAGES = [path.parent.name for path in ROOT.glob("*/__init__.py")]
# Routes such as `releases/{id}/` start with a package's name too, so only paths with an extension are taken for files.
SOURCE_FILE = re.compile(rf"(?<![\w/])(?:{'|'.join(PACKAGES)})/[\w/.-]+\.(?:py|js|css|html|toml|txt)\b")


def name_of(page):
    return str(page.relative_to(ROOT))


def tokens_of(page):
    """Return the page's block tokens, each followed by its inline tokens."""
    blocks = MarkdownIt().enable("table").parse(page.read_text())
    return [token for block in blocks for token in [block, *(block.children or [])]]


def anchors_of(page):
    """Return the anchors that GitHub makes of the page's headings."""
    tokens = tokens_of(page)
    headings = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """Return the file and the anchor of each link and image that points into the repository."""
    addresses = []
    for token in tokens_of(page):
        if token.type == "link_open":
            addresses.append(token.attrs["href"])
        elif token.type == "image":
            addresses.append(token.attrs["src"])
        elif token.type in ("html_block", "html_inline"):
            addresses += re.findall(r'src="([^"]+)"', token.content)
    local = [url for url in map(urlsplit, addresses) if not url.scheme]
    return [((page.parent / (url.path or page.name)).resolve(), unquote(url.fragment)) for url in local]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_and_anchor_resolves(page):
    links = links_of(page)
    assert [target for target, _ in links if not target.exists()] == []
    assert [(target, anchor) for target, anchor in links if anchor and anchor not in anchors_of(target)] == []


@pytest.mark.parametrize("page", [ROOT / "CONTRIBUTING.md", *DOCS], ids=name_of)
def test_every_source_file_that_is_named_exists(page):
    named = SOURCE_FILE.findall(page.read_text())
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_index_lists_every_page():
    listed = {target for target, _ in links_of(INDEX)}
    assert [page for page in DOCS if page not in listed and page != INDEX] == []


def test_every_image_is_shown_on_a_page():
    shown = {target for page in PAGES for target, _ in links_of(page)}
    assert [image for image in (ROOT / "docs/images").iterdir() if image not in shown] == []
