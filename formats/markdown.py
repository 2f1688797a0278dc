"""Markdown as HTML that is safe on a worker's page: no raw HTML, no images, and only links to the web or to mail."""

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

_LINK_SCHEMES = ("http://", "https://", "mailto:")
# The page's own headings take the first two levels.
_HEADINGS = {"h1": "h3", "h2": "h4", "h3": "h5"}


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(_LINK_SCHEMES)


def _fit_to_page(state: StateCore) -> None:
    for block in state.tokens:
        if block.type in ("heading_open", "heading_close"):
            block.tag = _HEADINGS.get(block.tag, "h6")
        # A column's alignment comes as a style attribute, which the content security policy refuses.
        if style := block.attrs.pop("style", None):
            block.attrSet("class", str(style).removeprefix("text-align:"))
        if block.children:
            block.children = [_fit_inline(token) for token in block.children]


def _fit_inline(token: Token) -> Token:
    if token.type == "image":
        return Token("text", "", 0, content=token.content)
    if token.type == "link_open":
        # The page's address is the worker's login, and the page may hold an unfinished answer.
        token.attrs.update(target="_blank", rel="noopener noreferrer")
    return token


# Line breaks are kept and an indented line is not code, so that text that was not meant as Markdown still reads well.
_PARSER = _Parser("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"]).disable("code")
_PARSER.core.ruler.push("fit_to_page", _fit_to_page)


def markdown_to_html(text: str) -> str:
    html: str = _PARSER.render(text)
    return html
