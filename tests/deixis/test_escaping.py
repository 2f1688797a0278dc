import csv
import io
import re
import zipfile
from xml.etree import ElementTree

import pytest

from testkit.full_project import fill_project
from testkit.routes import address_of, all_routes
from tests.support.console import signed_in

HOSTILE = r"=1+2 <script>x</script> \input a [b](//c)"


def offered_files(lab, ids):
    """By name: all that any route gives an admin, and whatever is inside its zips."""
    client, found = signed_in(), {}
    templates = [route.template for route in all_routes() if route.method == "GET"]
    paths = [address_of(one, ids) for one in templates if re.match("/api/|/console/projects/", one)]
    names = lab.api.get(f"reports/{ids['reports']}/")["files"]
    paths += [f"/api/v1/reports/{ids['reports']}/files/{name}" for name in names]
    for path in paths:
        reply = client.get(path, {"project": lab.project})
        name = re.search(r'filename="([^"]+)', reply.get("Content-Disposition", ""))
        found[name := f"{path} {name[1]}" if name else path] = content = reply.getvalue()
        if reply.get("Content-Type") == "application/zip":
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                found |= {f"{name}/{member}": archive.read(member) for member in archive.namelist()}
    return found


@pytest.mark.any_deployment
def test_in_every_spreadsheet_chart_table_and_card(lab):
    # Not the worker's name, which a card would leave out.
    lab.api.call("PATCH", f"projects/{lab.project}/", {"name": HOSTILE.replace("x", "y")})
    found = offered_files(lab, fill_project(lab, HOSTILE))

    def texts(ending):
        own = [content.decode("utf-8-sig") for name, content in found.items() if name.endswith(ending)]
        assert own, ending
        return own

    cells = [cell for text in texts(".csv") for row in csv.reader(io.StringIO(text)) for cell in row if "1+2" in cell]
    assert len(cells) > 5 and not any(cell.startswith("=") for cell in cells)
    for chart in map(ElementTree.fromstring, texts(".svg")):
        assert not any(element.tag.endswith("script") for element in chart.iter())
    assert not any(r"\input" in text for text in texts(".tex"))
    for card in texts("README.md"):
        body = card.split("\n---\n", 1)[-1]
        assert "1+2" in body.replace("\\", "") and not re.search(r"(?<!\\)<script|(?<!\\)\[b\]\(", body)
