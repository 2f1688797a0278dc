import json
import re

from axe_playwright_python.sync_playwright import Axe

from testkit.lab import Lab
from tests import ROOT

BUILD = """
import json
from testkit.full_project import fill_project, lab_in_this_process
from testkit.routes import address_of, all_routes

ids = fill_project(lab_in_this_process({token!r}), "Text")
wanted = [one.template for one in all_routes() if one.method == "GET" and one.template.startswith("/console/")]
print(json.dumps([ids, [address_of(one, ids, token_id=0) for one in wanted if "secret" not in one]]))
"""
CONTRAST_ONLY = {"runOnly": ["color-contrast"], "resultTypes": ["violations"]}
CLASSES = "[...document.querySelectorAll('[class]')].flatMap(one => [...one.classList])"
# axe measures no chart.
CHART_COLOURS = """() => [...document.querySelectorAll("figure svg :is(text, circle, polyline)")].map(one => [
    one.tagName,
    getComputedStyle(one)[one.tagName == "polyline" ? "stroke" : "fill"],
    getComputedStyle(one.closest(".card")).backgroundColor,
])"""


def luminance(colour):
    channels = [int(one) / 255 for one in re.findall(r"\d+", colour)[:3]]
    linear = [one / 12.92 if one <= 0.04045 else ((one + 0.055) / 1.055) ** 2.4 for one in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def faint_in_the_dark(page, axe):
    """Return what has too little contrast in the dark scheme, and how many parts of charts were measured."""
    page.emulate_media(color_scheme="dark")
    assert luminance(page.evaluate("getComputedStyle(document.body).backgroundColor")) < 0.05
    faint = [found["nodes"][0]["html"] for found in axe.run(page, options=CONTRAST_ONLY).response["violations"]]
    for tag, colour, card in (parts := page.evaluate(CHART_COLOURS)):
        if (luminance(colour) + 0.05) / (luminance(card) + 0.05) < (4.5 if tag == "text" else 3):
            faint.append(f"A chart's {tag} in {colour}")
    page.emulate_media(color_scheme="light")
    return faint, len(parts)


def test_no_page_has_a_serious_finding_of_axe_or_is_faint_in_the_dark(browser, own_server):
    own_server.environment["PYTHONPATH"] = str(ROOT)
    ids, paths = json.loads(own_server.output_of("shell", "-v0", "-c", BUILD.format(token=own_server.token)))
    axe, findings, seen, classes_seen, chart_parts = Axe(), {}, 0, set(), 0
    with own_server.service("web"), browser.new_context() as context:
        page, lab = context.new_page(), Lab(own_server.admin)
        lab.project = ids["projects"]

        def examine(url, ready=None):
            nonlocal seen, chart_parts
            reply = context.request.get(url)
            if reply.body().startswith(b"<!doctype"):
                page.goto(url)
                if ready:
                    page.wait_for_selector(ready)
                seen, address = seen + 1, re.sub(r".*?/(?=console|batches)", "", url)
                for found in axe.run(page).response["violations"]:
                    if found["impact"] in ("serious", "critical"):
                        findings[address, found["id"]] = found["nodes"][0]["html"]
                # A page with no new class has no new colour, and axe is slow.
                if new_classes := set(page.evaluate(CLASSES)) - classes_seen:
                    classes_seen.update(new_classes)
                    faint, parts = faint_in_the_dark(page, axe)
                    chart_parts += parts
                    if faint:
                        findings[address, "dark"] = faint[0]

        examine(f"{own_server.url}/console/sign-in/")
        link = lab.api.post(f"workers/{ids['workers']}/link/")
        batches = lab.api.get("batches/")["results"]
        examine(f"{link['link']}batches/{ids['batches']}/consent/")
        consent = f"batches/{ids['batches']}/consent/"
        worker = lab.api.as_holder_of(link["token"])
        worker.post(consent, {"version": worker.get(consent)["version"]})
        for batch in batches:
            examine(f"{link['link']}batches/{batch['id']}/", "textarea:visible")
        for path in ("", "record/", "withdraw/", "batches/999/"):
            examine(link["link"] + path)
        examine(lab.api.post("entrances/", {"batch": ids["batches"], "kind": "public", "name_question": "Who?"})["url"])
        page.goto(own_server.sign_in_link())
        for path in paths:
            examine(own_server.url + path)
    assert findings == {}
    assert seen > 60 and chart_parts > 20
