import pytest
from lxml import html

from formats.markdown import markdown_to_html


def parsed(text):
    return html.fragment_fromstring(markdown_to_html(text), create_parent="div")


def test_lists_emphasis_and_tables_are_drawn_below_the_pages_own_headings():
    page = parsed("# Rules\n\n1. Be **brief**.\n2. Be kind.\n\n| Good | Bad |\n|---|--:|\n| Hi | A man |")
    assert [part.tag for part in page] == ["h3", "ol", "table"]
    assert page.findtext(".//strong") == "brief"
    assert page.xpath("//td/@class") == ["right"] and not page.xpath("//@style")


def test_line_breaks_are_kept_and_an_indented_line_is_not_code():
    page = parsed("One\nTwo\n\n    Three")
    assert [part.tag for part in page.iterdescendants()] == ["p", "br", "p"]


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        '<img src="x" onerror="alert(1)">',
        "[press](javascript:alert(1))",
        "[press](JAVA&#x53;CRIPT:alert(1))",
        "[press](data:text/html,hello)",
        "[press](../withdraw/)",
        "[press](//example.org/)",
        "<javascript:alert(1)>",
        "![a cat](data:image/png;base64,AAAA)",
    ],
)
def test_html_and_unsafe_links_stay_text(text):
    assert [part.tag for part in parsed(text).iterdescendants()] == ["p"]


def test_an_image_leaves_only_its_description():
    drawn = markdown_to_html("![a <cat>](https://example.org/cat.png)")
    assert drawn == "<p>a &lt;cat&gt;</p>\n"
    assert not parsed("[![![a](https://example.org/a)](https://example.org/b)](https://example.org/c)").xpath("//img")


def test_a_link_opens_elsewhere_without_telling_the_workers_address():
    (link,) = parsed("See [the guide](https://example.org/guide).").iter("a")
    assert dict(link.attrib) == {"href": "https://example.org/guide", "target": "_blank", "rel": "noopener noreferrer"}
