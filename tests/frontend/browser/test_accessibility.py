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


def test_no_page_has_a_serious_finding_of_axe(browser, own_server):
    own_server.environment["PYTHONPATH"] = str(ROOT)
    ids, paths = json.loads(own_server.output_of("shell", "-v0", "-c", BUILD.format(token=own_server.token)))
    axe, findings, seen = Axe(), {}, 0
    with own_server.service("web"), browser.new_context() as context:
        page, lab = context.new_page(), Lab(own_server.admin)
        lab.project = ids["projects"]

        def examine(url, ready=None):
            nonlocal seen
            reply = context.request.get(url)
            if reply.body().startswith(b"<!doctype"):
                page.goto(url)
                if ready:
                    page.wait_for_selector(ready)
                seen += 1
                for found in axe.run(page).response["violations"]:
                    if found["impact"] in ("serious", "critical"):
                        findings[re.sub(r".*?/(?=console|batches)", "", url), found["id"]] = found["nodes"][0]["html"]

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
    assert seen > 60
